//! Parses the directives of a test file.

use crate::values::Element;
use ptxaot_compiler::texture::{Layout, Sampler};
use ptxaot_compiler::{Dim3, LaunchOptions};

pub enum Directive {
    Buffer { name: String, element: Element, bytes: Vec<u8> },
    Texture { name: String, texels: String, layout: Layout, sampler: Sampler },
    Launch { kernel: String, options: LaunchOptions, args: Vec<Argument>, failure: Option<Failure> },
    Expect { name: String, element: Option<Element>, values: String },
}

pub enum Argument {
    Buffer(String),
    Bytes(Vec<u8>),
}

pub struct Failure {
    pub code: String,
    pub text: String,
}

/// Each directive, and an error, comes with its line.
pub fn parse(text: &str) -> Result<Vec<(usize, Directive)>, (usize, String)> {
    let mut script = Vec::new();
    for (line, words) in logical_lines(text) {
        let (keyword, rest) = first_word(&words);
        let directive = match (keyword, script.last_mut()) {
            ("fails", Some((_, Directive::Launch { failure: failure @ None, .. }))) => {
                let (code, text) = first_word(rest);
                *failure = Some(Failure { code: code.into(), text: text.into() });
                continue;
            }
            ("buffer", _) => buffer(rest),
            ("texture", _) => texture(rest),
            ("launch", _) => launch(rest),
            ("expect", _) => expect(rest),
            _ => Err(format!("`{keyword}` is not a directive that can stand here")),
        };
        script.push((line, directive.map_err(|message| (line, message))?));
    }
    match script.last() {
        Some((_, Directive::Expect { .. } | Directive::Launch { failure: Some(_), .. })) => Ok(script),
        _ => Err((1, "a test must end with `expect` or `fails`".into())),
    }
}

fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match (line.trim().strip_prefix("//>"), lines.last_mut()) {
            (Some(more), Some((_, last))) if more.starts_with("  ") => last.push_str(more),
            (Some(words), _) => lines.push((number, words.into())),
            (None, _) => {}
        }
    }
    lines
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    (word, rest.trim())
}

/// `NAME [TYPE] = VALUE...`
fn assignment(text: &str) -> Result<(String, Option<Element>, &str), String> {
    let (head, values) = text.split_once('=').ok_or("expected `=`")?;
    let (name, element) = first_word(head);
    Ok((name.into(), (!element.is_empty()).then(|| element.parse()).transpose()?, values))
}

fn buffer(text: &str) -> Result<Directive, String> {
    let (name, element, values) = assignment(text)?;
    let element = element.ok_or("a buffer needs a type")?;
    Ok(Directive::Buffer { name, element, bytes: element.encode(values)? })
}

fn texture(text: &str) -> Result<Directive, String> {
    let (name, _, rest) = assignment(text)?;
    let (texels, options) = first_word(rest);
    let (layout, sampler) = crate::texture::parse(options)?;
    Ok(Directive::Texture { name, texels: texels.into(), layout, sampler })
}

fn expect(text: &str) -> Result<Directive, String> {
    assignment(text).map(|(name, element, values)| Directive::Expect { name, element, values: values.into() })
}

fn launch(text: &str) -> Result<Directive, String> {
    let (kernel, words) = first_word(text);
    let (mut options, mut args) = (LaunchOptions::new(1, 1), Vec::new());
    for word in words.split_whitespace() {
        match (word.split_once('='), word.split_once(':')) {
            (Some(("grid", size)), _) => options.grid = dimensions(size)?,
            (Some(("block", size)), _) => options.block = dimensions(size)?,
            (Some(("cluster", size)), _) => options.cluster = Some(dimensions(size)?),
            (Some(("shared", size)), _) => {
                options.dynamic_shared = size.parse().map_err(|_| bad_size(size))?
            }
            (Some((option, _)), _) => return Err(format!("`{option}` is not an option")),
            (_, Some((element, values))) => {
                args.push(Argument::Bytes(element.parse::<Element>()?.encode(&values.replace(',', " "))?));
            }
            _ if word == "cooperative" => options.cooperative = true,
            _ => args.push(Argument::Buffer(word.into())),
        }
    }
    Ok(Directive::Launch { kernel: kernel.into(), options, args, failure: None })
}

fn dimensions(text: &str) -> Result<Dim3, String> {
    match text.split(',').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
        Ok(&[x]) => Ok(Dim3::new(x, 1, 1)),
        Ok(&[x, y]) => Ok(Dim3::new(x, y, 1)),
        Ok(&[x, y, z]) => Ok(Dim3::new(x, y, z)),
        _ => Err(bad_size(text)),
    }
}

fn bad_size(text: &str) -> String {
    format!("`{text}` is not a size")
}
