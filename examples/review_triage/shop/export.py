def export(path):
    rows = open(path).readlines()
    return "".join(rows[1:])
