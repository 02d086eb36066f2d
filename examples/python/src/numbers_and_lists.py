"""Small routines to learn from. Each top-level block becomes one program."""


def gcd(a, b):
    while b:
        a, b = b, a % b
    return a


def digit_sum(n):
    total = 0
    while n > 0:
        total += n % 10
        n //= 10
    return total


def is_prime(n):
    if n < 2:
        return False
    return all(n % factor for factor in range(2, n))


def power(base, n):
    result = 1
    for _ in range(n):
        result *= base
    return result


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def clamp(value, low, high):
    if value < low:
        return low
    if value > high:
        return high
    return value


def mean(values):
    if not values:
        return 0
    return sum(values) / len(values)


def count(values, wanted):
    total = 0
    for value in values:
        if value == wanted:
            total += 1
    return total


def index_of(values, wanted):
    for index, value in enumerate(values):
        if value == wanted:
            return index
    return -1


def running_totals(values):
    result, total = [], 0
    for value in values:
        total += value
        result.append(total)
    return result


def unique(values):
    result = []
    for value in values:
        if value not in result:
            result.append(value)
    return result


def histogram(values):
    result = {}
    for value in values:
        result[value] = result.get(value, 0) + 1
    return result


def chunks(values, n):
    for index in range(0, len(values), n):
        yield values[index : index + n]


def search(values, wanted):
    low, high = 0, len(values)
    while low < high:
        index = (low + high) // 2
        if values[index] < wanted:
            low = index + 1
        else:
            high = index
    return low
