fn longest_run(values: &[i32]) -> usize {
    let mut best = 0;
    let mut length = 0;
    for i in 0..values.len() {
        if i > 0 && values[i] == values[i - 1] {
            length += 1;
        } else {
            length = 1;
        }
        best = best.max(length);
    }
    best
}

fn modular_power(mut base: u64, mut exponent: u64, modulus: u64) -> u64 {
    let mut result = 1;
    base %= modulus;
    while exponent > 0 {
        if exponent % 2 == 1 {
            result = result * base % modulus;
        }
        base = base * base % modulus;
        exponent /= 2;
    }
    result
}

fn capitalise_words(text: &str) -> String {
    let mut output = String::new();
    let mut at_start = true;
    for letter in text.chars() {
        if at_start {
            output.push(letter.to_ascii_uppercase());
        } else {
            output.push(letter);
        }
        at_start = letter.is_whitespace();
    }
    output
}

fn moving_average(samples: &[f64], window: usize) -> Vec<f64> {
    let mut averages = Vec::new();
    let mut sum = 0.0;
    for i in 0..samples.len() {
        sum += samples[i];
        if i >= window {
            sum -= samples[i - window];
        }
        averages.push(sum / window.min(i + 1) as f64);
    }
    averages
}
