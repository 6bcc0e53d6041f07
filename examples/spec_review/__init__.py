"""Do the tests cover the spec?"""
