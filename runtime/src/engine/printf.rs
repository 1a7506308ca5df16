//! `vprintf`. The format is parsed here, so that only well-formed conversions of single numbers reach C.

use std::ffi::{CStr, CString, c_char, c_int};

use super::process;

/// The greatest width or precision. A conversion with a greater one is text.
const MAX_FIELD: u32 = 1 << 20;

/// The size of `wchar_t`, which a kernel shares with its host.
const WIDE_CHARACTER_BITS: u32 = if cfg!(windows) { 16 } else { 32 };

#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    fn snprintf(buffer: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
}

/// Prints to standard output in one piece, and returns the number of arguments, or -1 if `format` is null.
///
/// # Safety
///
/// `format` is null or a C string. `arguments` holds what it asks for, each value aligned to its size.
pub unsafe fn vprintf(format: *const c_char, arguments: *const u8) -> i32 {
    if format.is_null() {
        return -1;
    }
    // SAFETY: the caller's promise.
    let (text, count) = unsafe { render(CStr::from_ptr(format).to_bytes(), arguments) };
    if let Some(observer) = super::OBSERVER.get() {
        observer.print(&text);
        return count;
    }
    // CUDA gives a kernel no way to learn that its output was lost.
    let _ = process::get().output.write(&text);
    count
}

/// What [`vprintf`] prints and returns.
///
/// # Safety
///
/// As for [`vprintf`].
pub unsafe fn render(format: &[u8], arguments: *const u8) -> (Vec<u8>, i32) {
    render_from(format, arguments as u64, &mut |address, size| {
        let mut bytes = [0; 8];
        // SAFETY: the format asks for these bytes, and there are at most eight.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(address as *const u8, size) };
        u64::from_le_bytes(bytes)
    })
}

/// Gives the number at an address, of a size in bytes.
pub type Reader<'a> = &'a mut dyn FnMut(u64, usize) -> u64;

/// As [`render`], but reads all arguments and strings through `read`.
pub fn render_from(mut format: &[u8], arguments: u64, read: Reader<'_>) -> (Vec<u8>, i32) {
    let mut text = Vec::with_capacity(2 * format.len());
    let mut arguments = VarArgs { read, base: arguments, offset: 0, count: 0 };
    while let Some((&byte, rest)) = format.split_first() {
        format = rest;
        if byte != b'%' {
            text.push(byte);
        } else if let Some(rest) = format.strip_prefix(b"%") {
            format = rest;
            text.push(b'%');
        } else if let Some((conversion, rest)) = Specifier::parse(format).filter(|_| arguments.base != 0) {
            format = rest;
            conversion.write(&mut arguments, &mut text);
        } else {
            text.push(b'%');
        }
    }
    (text, arguments.count)
}

struct VarArgs<'a> {
    read: Reader<'a>,
    base: u64,
    offset: usize,
    count: i32,
}

impl VarArgs<'_> {
    fn next(&mut self, size: usize) -> u64 {
        let offset = self.offset.next_multiple_of(size);
        self.offset = offset + size;
        self.count += 1;
        (self.read)(self.base.wrapping_add(offset as u64), size)
    }

    /// The characters, of `bits` each, that fit in `limit` bytes. None after the NUL or the limit is read.
    fn next_string(&mut self, bits: u32, limit: usize) -> Vec<u8> {
        let mut address = self.next(8);
        if address == 0 {
            return "(null)".bytes().take(limit).collect();
        }
        let mut text = Vec::new();
        while text.len() < limit {
            let code = (self.read)(address, bits as usize / 8);
            let character = encode(code, bits);
            if code == 0 || text.len() + character.len() > limit {
                break;
            }
            text.extend(character);
            address = address.wrapping_add(u64::from(bits / 8));
        }
        text
    }
}

/// A wide character becomes UTF-8.
fn encode(code: u64, bits: u32) -> Vec<u8> {
    if bits == 8 {
        return vec![code as u8];
    }
    char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER).to_string().into_bytes()
}

/// A width or a precision.
#[derive(Clone, Copy)]
enum Field {
    Given(u32),
    FromArgument,
}

struct Specifier<'a> {
    flags: &'a str,
    width: Field,
    precision: Option<Field>,
    /// The bits of an integer, or of a character.
    bits: u32,
    letter: u8,
}

impl<'a> Specifier<'a> {
    /// Parses what follows a `%`, and returns the rest too.
    fn parse(format: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (flags, rest) = split_run(format, b"-+ #0'");
        let (width, rest) = Self::parse_field(rest)?;
        let (precision, rest) = match rest.strip_prefix(b".") {
            Some(rest) => Self::parse_field(rest).map(|(field, rest)| (Some(field), rest))?,
            None => (None, rest),
        };
        let (length, rest) = split_run(rest, b"hljztL");
        let (&letter, rest) = rest.split_first()?;
        let integer_bits = match length {
            "hh" => 8,
            "h" => 16,
            "" => 32,
            "l" | "ll" | "j" | "z" | "t" | "L" => 64,
            _ => return None,
        };
        // CUDA takes any size with any type. A device's `long double` is a `double`.
        let bits = match letter {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => integer_bits,
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'p' => 0,
            b'c' | b's' if length.starts_with('l') => WIDE_CHARACTER_BITS,
            b'c' | b's' => 8,
            _ => return None,
        };
        Some((Self { flags, width, precision, bits, letter }, rest))
    }

    fn parse_field(format: &[u8]) -> Option<(Field, &[u8])> {
        if let Some(rest) = format.strip_prefix(b"*") {
            return Some((Field::FromArgument, rest));
        }
        let (digits, rest) = split_run(format, b"0123456789");
        let value = if digits.is_empty() { 0 } else { digits.parse().ok()? };
        (value <= MAX_FIELD).then_some((Field::Given(value), rest))
    }

    fn write(&self, arguments: &mut VarArgs, text: &mut Vec<u8>) {
        let mut resolve = |field| match field {
            Field::Given(value) => value as i32,
            Field::FromArgument => (arguments.next(4) as i32).clamp(-(MAX_FIELD as i32), MAX_FIELD as i32),
        };
        // As in C, a negative width aligns to the left, and a negative precision is none.
        let width = resolve(self.width);
        let precision = self.precision.map_or(-1, resolve);

        let field: Vec<u8> = match self.letter {
            b'c' => encode(arguments.next(4), self.bits),
            b's' => arguments.next_string(self.bits, precision.try_into().unwrap_or(usize::MAX)),
            b'p' => match arguments.next(8) {
                0 => b"(nil)".into(),
                address => format!("{address:#x}").into(),
            },
            _ => return self.write_number(width, precision, arguments, text),
        };
        let padding = vec![b' '; (width.unsigned_abs() as usize).saturating_sub(field.len())];
        let left_aligned = width < 0 || self.flags.contains('-');
        text.extend(if left_aligned { [field, padding] } else { [padding, field] }.concat());
    }

    fn write_number(&self, width: c_int, precision: c_int, arguments: &mut VarArgs, text: &mut Vec<u8>) {
        let is_float = self.bits == 0;
        let length = if is_float { "" } else { "ll" };
        // Not every C library knows the flag that groups digits, and C's own locale groups none.
        let flags = self.flags.replace('\'', "");
        let format = format!("%{flags}*.*{length}{}", char::from(self.letter));
        let format = CString::new(format).expect("a conversion holds no NUL");
        let value = if is_float { arguments.next(8) } else { self.next_integer(arguments) };

        // The greatest `double` has 309 digits before its point.
        let room = width.unsigned_abs() as usize + precision.max(0) as usize + 400;
        let start = text.len();
        text.resize(start + room, 0);
        let buffer = text[start..].as_mut_ptr().cast();
        // SAFETY: the buffer has `room` bytes, and the arguments are those that the format names.
        let written = unsafe {
            if is_float {
                snprintf(buffer, room, format.as_ptr(), width, precision, f64::from_bits(value))
            } else {
                snprintf(buffer, room, format.as_ptr(), width, precision, value)
            }
        };
        text.truncate(start + written.max(0) as usize);
    }

    /// The argument, extended to 64 bits.
    fn next_integer(&self, arguments: &mut VarArgs) -> u64 {
        let unused = 64 - self.bits;
        let top = if self.bits == 64 { arguments.next(8) } else { arguments.next(4) << unused };
        if matches!(self.letter, b'd' | b'i') {
            (top.cast_signed() >> unused).cast_unsigned()
        } else {
            top >> unused
        }
    }
}

/// Splits `text` after its leading run of these ASCII characters.
fn split_run<'a>(text: &'a [u8], characters: &[u8]) -> (&'a str, &'a [u8]) {
    let (run, rest) = text.split_at(text.iter().take_while(|byte| characters.contains(byte)).count());
    (str::from_utf8(run).expect("the characters are ASCII"), rest)
}
