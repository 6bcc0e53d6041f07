def next_number(counter):
    with counter.maybe_locked():
        number = counter.read() + 1
        counter.save(number)
    return number
