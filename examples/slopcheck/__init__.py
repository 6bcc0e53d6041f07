"""Is this change careless machine-written code?"""
