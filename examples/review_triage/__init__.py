"""Which review findings are worth the time of the author?"""
