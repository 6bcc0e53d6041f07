def price(sku, prices, log):
    tmp2 = prices[sku]
    log(tmp2)
    return tmp2
