def total(net, discount):
    net -= discount
    total = net - discount
    return total
