"""Can this question be trusted to repeat?"""
