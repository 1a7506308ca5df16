//! Builds operands, folding constant expressions as it goes so that no tree is deeper than its brackets.

use super::parser::{Cursor, Node, Nodes, Parsed, Rule, TakeNode};
use super::{Constant, Expression, Operand, Symbol};
use crate::diagnostic::Diagnostic;
use crate::span::Span;
use ptxaot_runtime::abi::WARP_SIZE;

/// As in C. Every operator groups from the left.
fn precedence(operator: &str) -> u8 {
    match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | "<=" | ">" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        _ => 10,
    }
}

impl<'a> Cursor<'a> {
    pub(super) fn operand(&self, node: Node<'a>) -> Parsed<Operand<'a>> {
        let span = self.span(&node);
        let expression = match node.as_rule() {
            Rule::symbol if node.as_str() == "WARP_SZ" => {
                Expression::Constant(Constant::Signed(WARP_SIZE.into()))
            }
            Rule::symbol => {
                let text = node.as_str();
                let (name, selector) =
                    text.split_once('.').map_or((text, None), |(name, part)| (name, Some(part)));
                Expression::Symbol(Symbol { name, selector })
            }
            Rule::number | Rule::integer => return constant(Constant::parse(node.as_str()), span),
            Rule::address => Expression::Address(self.operands(node)?),
            Rule::vector => Expression::Vector(self.elements(node)?),
            Rule::list => Expression::List(self.operands(node)?),
            _ => return self.expression(&mut node.into_inner()),
        };
        let span = if matches!(expression, Expression::Address(_)) { self.trimmed(span) } else { span };
        Ok(Operand { expression, span })
    }

    /// The operands among a node's children.
    pub(super) fn operands(&self, node: Node<'a>) -> Parsed<Vec<Operand<'a>>> {
        let is_operand =
            |child: &Node| matches!(child.as_rule(), Rule::symbol | Rule::number | Rule::expression);
        node.into_inner().filter(is_operand).map(|child| self.operand(child)).collect()
    }

    fn elements(&self, vector: Node<'a>) -> Parsed<Vec<Operand<'a>>> {
        let mut elements = Vec::new();
        if let Some(decimals) = vector.clone().into_inner().take_if(Rule::decimals) {
            let mut start = self.span(&decimals).start;
            for digits in decimals.as_str().split_terminator(' ').map(|item| item.trim_end_matches(',')) {
                let end = start + digits.len() as u32;
                elements.push(constant(Constant::parse(digits), Span { start, end })?);
                start = end + ", ".len() as u32;
            }
        }
        elements.append(&mut self.operands(vector)?);
        Ok(elements)
    }

    /// A size or a count.
    pub(super) fn natural(&self, node: Node<'a>) -> Parsed<u64> {
        let operand = self.operand(node)?;
        match operand.expression {
            Expression::Constant(Constant::Unsigned(value)) => Ok(value),
            Expression::Constant(Constant::Signed(value @ 0..)) => Ok(value as u64),
            _ => Err(Diagnostic::invalid(operand.span, "expected a whole number that is not negative")),
        }
    }

    pub(super) fn expression(&self, nodes: &mut Nodes<'a>) -> Parsed<Operand<'a>> {
        let condition = self.binary(nodes, 0)?;
        let (Some(yes), Some(no)) = (nodes.next(), nodes.next()) else { return Ok(condition) };
        let (yes, no) = (self.operand(yes)?, self.operand(no)?);
        let span = condition.span.to(no.span);
        match [condition, yes, no].map(|operand| operand.expression) {
            [Expression::Constant(condition), Expression::Constant(yes), Expression::Constant(no)] => {
                constant(condition.choose(yes, no), span)
            }
            _ => Err(Diagnostic::invalid(span, "`?:` needs constants")),
        }
    }

    /// Reads terms joined by operators whose precedence is above `floor`.
    fn binary(&self, nodes: &mut Nodes<'a>, floor: u8) -> Parsed<Operand<'a>> {
        let mut left = self.term(nodes)?;
        while let Some(operator) =
            nodes.peek().filter(|node| node.as_rule() == Rule::infix && precedence(node.as_str()) > floor)
        {
            nodes.next();
            let right = self.binary(nodes, precedence(operator.as_str()))?;
            left = combine(left, operator.as_str(), right)?;
        }
        Ok(left)
    }

    fn term(&self, nodes: &mut Nodes<'a>) -> Parsed<Operand<'a>> {
        let prefixes: Vec<_> = std::iter::from_fn(|| nodes.take_if(Rule::prefix)).collect();
        let mut term = self.operand(nodes.take_next())?;
        if let Some(suffix) = nodes.take_if(Rule::index).or_else(|| nodes.take_if(Rule::list)) {
            term = self.apply(term, suffix)?;
        }
        for prefix in prefixes.iter().rev() {
            let span = self.span(prefix).to(term.span);
            term = match (prefix.as_str(), ungrouped(term).expression) {
                (operator, Expression::Constant(value)) => constant(value.unary(operator), span)?,
                ("!", Expression::Symbol(symbol)) => Operand { expression: Expression::Not(symbol), span },
                ("-", Expression::Symbol(symbol)) => {
                    Operand { expression: Expression::Negated(symbol), span }
                }
                (operator, _) => {
                    return Err(Diagnostic::invalid(span, format!("`{operator}` needs a constant")));
                }
            };
        }
        let is_constant = |item: &Operand| matches!(item.expression, Expression::Constant(_));
        Ok(match &term.expression {
            Expression::List(items) if items.iter().all(is_constant) => ungrouped(term),
            _ => term,
        })
    }

    /// `array[index]`, `generic(a)` or `0xff00(a)`.
    fn apply(&self, head: Operand<'a>, suffix: Node<'a>) -> Parsed<Operand<'a>> {
        let span = head.span.to(self.span(&suffix));
        let rule = suffix.as_rule();
        let argument = <[_; 1]>::try_from(self.operands(suffix)?).map(|[argument]| Box::new(argument));
        let expression = match (head.expression, rule, argument) {
            (Expression::Symbol(Symbol { name, selector: None }), Rule::index, Ok(index)) => {
                Expression::Element(name, index)
            }
            (Expression::Symbol(Symbol { name: "generic", selector: None }), _, Ok(variable)) => {
                Expression::Generic(variable)
            }
            (Expression::Constant(value), _, Ok(masked)) if let Some(mask) = value.integer() => {
                Expression::Mask(mask, masked)
            }
            _ => return Err(Diagnostic::invalid(Span { start: head.span.end, ..head.span }, "expected `,`")),
        };
        Ok(Operand { expression, span })
    }
}

fn constant<'a>(value: Result<Constant, &'static str>, span: Span) -> Parsed<Operand<'a>> {
    let value = value.map_err(|message| Diagnostic::invalid(span, message))?;
    Ok(Operand { expression: Expression::Constant(value), span })
}

/// Takes the parentheses off `(a)`, which by itself could also be the argument list of a call.
fn ungrouped(operand: Operand) -> Operand {
    match operand.expression {
        Expression::List(mut items) if items.len() == 1 => {
            Operand { span: operand.span, ..ungrouped(items.remove(0)) }
        }
        expression => Operand { expression, span: operand.span },
    }
}

fn combine<'a>(left: Operand<'a>, operator: &str, right: Operand<'a>) -> Parsed<Operand<'a>> {
    let span = left.span.to(right.span);
    let (left, right) = (ungrouped(left), ungrouped(right));
    let sum = |base: Operand<'a>, offset: i64| match base.expression {
        Expression::Sum(base, earlier) => Expression::Sum(base, earlier.wrapping_add(offset)),
        _ => Expression::Sum(Box::new(base), offset),
    };
    let offset = |operand: &Operand| match operand.expression {
        Expression::Constant(value) => value.integer().map(|bits| bits as i64),
        _ => None,
    };
    let expression = match (&left.expression, operator, &right.expression) {
        (Expression::Constant(a), _, Expression::Constant(b)) => {
            return constant(a.binary(operator, *b), span);
        }
        (Expression::Symbol(_) | Expression::Vector(_), "|", Expression::Symbol(_)) => {
            Expression::Pair(Box::new([left, right]))
        }
        (_, "+", _) if let Some(offset) = offset(&right) => sum(left, offset),
        (_, "-", _) if let Some(offset) = offset(&right) => sum(left, offset.wrapping_neg()),
        (_, "+", _) if let Some(offset) = offset(&left) => sum(right, offset),
        (_, "+" | "-", _) => return Err(Diagnostic::invalid(span, "an offset must be an integer constant")),
        _ => return Err(Diagnostic::invalid(span, format!("`{operator}` needs constants"))),
    };
    Ok(Operand { expression, span })
}
