//! From sRGB's codes to linear values. The table is a constant, so that hosts need no math library for it.

/// Both go from 0 to 255.
pub const LINEAR: [f32; 256] = {
    let (mut table, mut code) = ([0.0; 256], 0);
    while code < table.len() {
        table[code] = (255.0 * linear(code as f64 / 255.0)) as f32;
        code += 1;
    }
    table
};

const fn linear(srgb: f64) -> f64 {
    if srgb <= 0.04045 {
        return srgb / 12.92;
    }
    // The power of 2.4.
    let base = (srgb + 0.055) / 1.055;
    base * base * fifth_root(base * base)
}

/// By Newton's method, which comes down from 1 until it can get no nearer.
const fn fifth_root(fraction: f64) -> f64 {
    let mut root = 1.0;
    loop {
        let next = (4.0 * root + fraction / (root * root * root * root)) / 5.0;
        if next >= root {
            return root;
        }
        root = next;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_value_is_the_nearest_to_the_formulas() {
        for (code, value) in (0..=255).zip(super::LINEAR) {
            let srgb = f64::from(code) / 255.0;
            let linear = if code <= 10 { srgb / 12.92 } else { ((srgb + 0.055) / 1.055).powf(2.4) };
            assert_eq!(value, (255.0 * linear) as f32, "{code}");
        }
    }
}
