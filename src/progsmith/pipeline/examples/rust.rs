fn longest_run(values: &[i32]) -> i32 {
    let mut best = 0;
    let mut length = 0;
    for i in 0..values.len() {
        if i > 0 && values[i] == values[i - 1] {
            length += 1;
        } else {
            length = 1;
        }
        if length > best {
            best = length;
        }
    }
    return best as i32;
}

fn modular_power(mut base: u64, mut exponent: u64, mut modulus: u64) -> u64 {
    let mut result = 1;
    if modulus == 0 {
        modulus = 1;
    }
    while exponent > 0 {
        if exponent % 2 == 1 {
            result = result * base % modulus;
        }
        base = base * base % modulus;
        exponent /= 2;
    }
    return result;
}

fn count_gaps(text: &[u8], mut limit: usize) -> usize {
    let mut gaps = 0;
    let mut previous = 0;
    for i in 0..text.len() {
        let mut code = text[i] as usize;
        code %= 32;
        if code > previous + limit {
            gaps += 1;
            limit += 1;
        }
        previous = code;
    }
    return gaps as usize;
}

fn moving_average(samples: &[f64], window: usize) -> Vec<f64> {
    let mut averages = Vec::new();
    let mut sum = 0.0;
    for i in 0..samples.len() {
        sum += samples[i];
        if i >= window {
            sum -= samples[i - window];
        }
        averages.push(sum / window as f64);
    }
    return averages;
}
