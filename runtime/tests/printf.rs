//! The text of `vprintf`.

use ptxaot_runtime::engine::printf::render;

/// Renders with arguments given as 32-bit words, and returns the text and the argument count.
fn printf(format: &str, words: &[u32]) -> (String, i32) {
    // SAFETY: each test passes what its format reads.
    let (text, count) = unsafe { render(format.as_bytes(), words.as_ptr().cast()) };
    (String::from_utf8(text).unwrap(), count)
}

fn wide(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

#[test]
fn integers_take_their_length_from_the_format() {
    let text = printf("%d %u %hhd %#06hx %+lld", &[!0, !0, 0x180, 0x1_00ab, 0, 1]);
    assert_eq!(text, ("-1 4294967295 -128 0x00ab +4294967296".into(), 5));
}

#[test]
fn wide_arguments_are_aligned() {
    let [low, high] = wide(2.5_f64.to_bits());
    assert_eq!(printf("%c|%7.2f|%p", &[65, 0xdead, low, high, 0xab0, 0]).0, "A|   2.50|0xab0");
}

#[test]
fn widths_and_precisions_may_be_arguments() {
    let [low, high] = wide(c"hello".as_ptr() as u64);
    assert_eq!(printf("[%*.*s][%s]", &[-5_i32 as u32, 3, low, high, 0, 0]), ("[hel  ][(null)]".into(), 4));
}

#[test]
fn any_size_goes_with_any_type() {
    let [low, high] = wide(2.5_f64.to_bits());
    let text =
        printf("%lc %hc %.1hf %.1llf %lp %Ld %'d", &[120, 121, low, high, low, high, 16, 0, 0, 1, 1000]);
    assert_eq!(text, ("x y 2.5 2.5 0x10 4294967296 1000".into(), 7));
}

#[test]
fn wide_characters_become_utf8() {
    let string = ['a', '\u{e9}', '\0'].map(u32::from);
    #[cfg(windows)]
    let string = string.map(|code| code as u16);
    let [low, high] = wide(string.as_ptr() as u64);
    assert_eq!(printf("%ls %.2ls %lc", &[low, high, low, high, 0x141]).0, "a\u{e9} a \u{141}");
}

#[test]
fn what_is_no_conversion_is_text() {
    assert_eq!(printf("100%% %n %y %99999999999d %", &[]), ("100% %n %y %99999999999d %".into(), 0));
}

#[test]
fn malformed_conversions_take_no_argument() {
    for text in ["%hhn", "%ln", "%1$d", "%llld", "%.", "%-", "%5", "%*", "%**d", "%m", "%\u{e9}"] {
        assert_eq!(printf(&format!("%d {text}"), &[7]), (format!("7 {text}"), 1));
    }
}

#[test]
fn huge_fields_are_text_or_are_cut() {
    for text in ["%1048577d", "%.1048577f", "%2147483647s", "%4294967296.4294967296d"] {
        assert_eq!(printf(text, &[]), (text.into(), 0));
    }
    for width in [i32::MAX, i32::MIN] {
        let (text, count) = printf("%*d", &[width as u32, 7]);
        assert_eq!((text.len(), text.trim(), count), (1 << 20, "7", 2));
    }
    let [low, high] = wide(f64::MIN.to_bits());
    assert_eq!(printf("%.*f", &[i32::MAX as u32, 0, low, high]).0.len(), "-.".len() + 309 + (1 << 20));
}
