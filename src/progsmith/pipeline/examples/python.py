def longest_run(values):
    best = 0
    length = 0
    for i in range(len(values)):
        if i > 0 and values[i] == values[i - 1]:
            length += 1
        else:
            length = 1
        best = max(best, length)
    return best


def commonest_words(text, limit):
    counts = {}
    for word in text.lower().split():
        word = word.strip(".,;:!?")
        if word:
            counts[word] = counts.get(word, 0) + 1
    ranked = sorted(counts.items(), key=lambda pair: -pair[1])
    return [word for word, _ in ranked[:limit]]


def merge_intervals(intervals):
    merged = []
    for start, end in sorted(intervals):
        if end < start:
            raise ValueError("an interval ends before it starts")
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


def moving_average(samples, window):
    if window < 1:
        raise ValueError("the window is empty")
    averages = []
    total = 0.0
    for index, sample in enumerate(samples):
        total += sample
        if index >= window:
            total -= samples[index - window]
        averages.append(total / min(window, index + 1))
    return averages
