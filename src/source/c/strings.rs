//! PTX in string literals.

use super::lexer::{Lexer, Literal, Token};
use super::{Incomplete, PREPROCESS};
use crate::source::sniff::{kernel_definitions, starts_as_module};

/// The strings that start as a module does. If there are any, no other string may hold a kernel.
pub fn modules(file: &str) -> Result<Vec<Literal>, Incomplete> {
    let (mut modules, mut stray_kernel) = (Vec::new(), None);
    let mut tokens = Lexer::new(file);
    while let Some((_, token)) = tokens.next() {
        match token {
            Token::String(literal) if starts_as_module(literal.text.as_bytes()) => {
                if let Some(offset) = continuation(tokens.clone()) {
                    let message = "this string of PTX goes on after a macro or a directive";
                    return Err(Incomplete { offset, message, help: PREPROCESS });
                }
                modules.push(literal);
            }
            Token::String(literal) if stray_kernel.is_none() => {
                let kernel = kernel_definitions(literal.text.as_bytes()).next();
                stray_kernel = kernel.map(|at| literal.origin(at..at).start);
            }
            _ => {}
        }
    }
    match stray_kernel {
        Some(offset) if !modules.is_empty() => Err(Incomplete {
            offset,
            message: "this kernel is in a string that does not start with `.version`",
            help: "join the pieces into one string, or have the program write its PTX to a file",
        }),
        _ => Ok(modules),
    }
}

/// Where the preprocessor may add to the string that `tokens` follow.
fn continuation(mut tokens: Lexer) -> Option<usize> {
    let (start, mut token) = tokens.next()?;
    loop {
        match token {
            Token::Word(_) | Token::String(_) | Token::Directive("include") => return Some(start),
            Token::Directive(_) => {
                tokens.find(|(_, token)| matches!(token, Token::EndOfDirective))?;
            }
            Token::EndOfDirective | Token::Other(_) => return None,
        }
        token = tokens.next()?.1;
    }
}
