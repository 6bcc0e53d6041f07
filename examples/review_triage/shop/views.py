def greet(session):
    name = session.get("user", "guest")
    return f"Hello, {name}"
