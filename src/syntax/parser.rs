//! Runs the grammar over a file, one statement at a time, and builds the tree.

use super::*;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::limits;
use crate::source::{Sources, Text, skip_comments};
use pest::Parser;

/// After this many syntax errors, a file is probably not PTX at all.
const MAX_ERRORS: usize = 100;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/ptx.pest"]
struct Grammar;

pub(super) type Node<'a> = pest::iterators::Pair<'a, Rule>;
pub(super) type Nodes<'a> = pest::iterators::Pairs<'a, Rule>;
pub(super) type Parsed<T> = Result<T, Diagnostic>;

pub(super) trait TakeNode<'a> {
    /// A child that the grammar guarantees.
    fn take_next(&mut self) -> Node<'a>;
    fn take_if(&mut self, rule: Rule) -> Option<Node<'a>>;
}

impl<'a> TakeNode<'a> for Nodes<'a> {
    fn take_next(&mut self) -> Node<'a> {
        self.next().expect("the grammar requires this node")
    }

    fn take_if(&mut self, rule: Rule) -> Option<Node<'a>> {
        if self.peek()?.as_rule() == rule { self.next() } else { None }
    }
}

pub fn parse(sources: &Sources) -> Result<Vec<File<'_>>, Diagnostics> {
    let mut files = Vec::new();
    let mut errors = Vec::new();
    for Text { text, start: base, is_embedded } in sources.modules() {
        let mut cursor = Cursor { text, base, ..Cursor::default() };
        files.push(cursor.file(is_embedded));
        errors.append(&mut cursor.errors);
    }
    Diagnostics::from_iter(errors).or_value(files)
}

#[derive(Default)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    /// The [`Span`] offset of `text`.
    base: u32,
    /// Where the current statement starts in `text`. Pest's positions count from here.
    pub start: usize,
    /// Where the next one starts.
    pub next: usize,
    items: Vec<Item<'a>>,
    pub debug: DebugInfo<'a>,
    errors: Vec<Diagnostic>,
}

impl<'a> Cursor<'a> {
    pub fn span_of(&self, range: std::ops::Range<usize>) -> Span {
        Span { start: self.base + range.start as u32, end: self.base + range.end as u32 }
    }

    pub fn span(&self, node: &Node) -> Span {
        self.span_of(self.start + node.as_span().start()..self.start + node.as_span().end())
    }

    /// Drops the white space that pest includes before an optional part that was absent.
    pub fn trimmed(&self, span: Span) -> Span {
        let text = &self.text[(span.start - self.base) as usize..(span.end - self.base) as usize];
        Span { end: span.start + text.trim_end().len() as u32, ..span }
    }

    fn word(&self, node: Node<'a>) -> Word<'a> {
        Word { text: node.as_str(), span: self.span(&node) }
    }

    fn words(&self, node: Node<'a>) -> Vec<Word<'a>> {
        node.into_inner().filter(|child| child.as_rule() == Rule::name).map(|name| self.word(name)).collect()
    }

    /// Parses the next item or statement. After an error, the cursor is at a likely place to go on from.
    fn advance(&mut self, rule: Rule) -> Parsed<Node<'a>> {
        self.start = self.text.len() - skip_comments(&self.text[self.next..]).len();
        let node =
            Grammar::parse(rule, &self.text[self.start..]).map_err(|error| self.explain(&error))?.take_next();
        self.next = self.start + node.as_span().end();
        Ok(node)
    }

    fn file(&mut self, is_embedded: bool) -> File<'a> {
        let first = self.text.len() - skip_comments(self.text).len();
        // An error outside a body ends the file: there is no telling where the next item starts. After
        // one inside a body, the braces may be out of step, so it is not even reported.
        if let Err(error) = self.read_items()
            && self.errors.is_empty()
        {
            self.errors.push(error);
        }
        let (items, debug) = (std::mem::take(&mut self.items), std::mem::take(&mut self.debug));
        File { items, start: self.span_of(first..first), is_embedded, debug }
    }

    fn read_items(&mut self) -> Parsed<()> {
        loop {
            let node = self.advance(Rule::item)?;
            let mut children = node.clone().into_inner();
            let item = match node.as_rule() {
                Rule::EOI => return Ok(()),
                Rule::annotation => {
                    self.annotation(node);
                    continue;
                }
                Rule::version => Item::Version(self.word(children.take_next())),
                Rule::target => Item::Target(self.words(node)),
                Rule::address_size => {
                    Item::AddressSize(self.natural(children.take_next())?, self.span(&node))
                }
                Rule::alias => Item::Alias {
                    alias: self.word(children.take_next()),
                    function: self.word(children.take_next()),
                },
                Rule::function => Item::Function(self.function(children)?),
                _ => Item::Declaration(self.declaration(node)?),
            };
            self.items.push(item);
        }
    }

    fn function(&mut self, mut nodes: Nodes<'a>) -> Parsed<Function<'a>> {
        let linkage = linkage(&mut nodes);
        let is_kernel = nodes.take_next().as_rule() == Rule::entry;
        nodes.take_if(Rule::attribute);
        // `.hidden` changes neither a parameter's place nor how it is passed.
        if !is_kernel
            && let Some(hidden) = nodes.clone().flatten().find(|node| node.as_rule() == Rule::hidden)
        {
            return Err(Diagnostic::invalid(
                self.word(hidden).span,
                "only a kernel's parameter can be `.hidden`",
            ));
        }
        let (name, signature) = self.signature(&mut nodes)?;
        let directives = self.each(nodes.clone(), Rule::tuning, Self::directive)?;
        let has_body = nodes.any(|node| node.as_rule() == Rule::open_brace);
        let body = if has_body { Some(self.body(name)?) } else { None };
        Ok(Function { linkage, is_kernel, name, signature, directives, body })
    }

    fn signature(&self, nodes: &mut Nodes<'a>) -> Parsed<(Word<'a>, Signature<'a>)> {
        let list = |node: Option<Node<'a>>| match node {
            Some(node) => self.each(node.into_inner(), Rule::parameter, Self::declaration),
            None => Ok(Vec::new()),
        };
        let results = list(nodes.take_if(Rule::results))?;
        let name = self.word(nodes.take_next());
        Ok((name, Signature { results, params: list(nodes.take_if(Rule::parameters))? }))
    }

    fn body(&mut self, function: Word) -> Parsed<Vec<Statement<'a>>> {
        let mut body = vec![Statement::Open];
        let mut depth = 1;
        while depth > 0 {
            let parsed = match self.advance(Rule::statement) {
                Ok(node) if ends_body(&node) => {
                    let message = format!("the body of `{}` has no closing `}}`", function.text);
                    let error = Diagnostic::invalid(self.span_of(self.start..self.start), message);
                    return Err(error.with_related(function.span, "it starts here"));
                }
                Ok(node) => self.statement(node),
                Err(error) => Err(error),
            };
            match parsed {
                Ok(Some(Statement::Open)) if depth == limits::BLOCK_DEPTH => {
                    let message = format!("blocks are nested more than {depth} deep");
                    return Err(Diagnostic::invalid(self.span_of(self.start..self.next), message));
                }
                Ok(Some(statement)) => {
                    match statement {
                        Statement::Open => depth += 1,
                        Statement::Close(_) => depth -= 1,
                        _ => {}
                    }
                    body.push(statement);
                }
                Ok(None) => {}
                Err(error) if self.errors.len() == MAX_ERRORS => return Err(error),
                Err(error) => self.errors.push(error),
            }
        }
        self.debug.locations.push((self.span_of(self.next..self.next).start, None));
        Ok(body)
    }

    fn statement(&mut self, node: Node<'a>) -> Parsed<Option<Statement<'a>>> {
        Ok(Some(match node.as_rule() {
            Rule::open_brace => Statement::Open,
            Rule::close_brace => Statement::Close(self.span(&node)),
            Rule::instruction => Statement::Instruction(self.instruction(node)?),
            Rule::declaration => Statement::Declaration(self.declaration(node)?),
            Rule::labelled => {
                let mut children = node.into_inner();
                Statement::Label(self.word(children.take_next()), self.labelled(children.next())?)
            }
            // A prototype means the same at module scope.
            Rule::function => {
                let prototype = self.function(node.into_inner())?;
                self.items.push(Item::Function(prototype));
                return Ok(None);
            }
            Rule::annotation => {
                self.annotation(node);
                return Ok(None);
            }
            _ => return Ok(None),
        }))
    }

    fn labelled(&self, node: Option<Node<'a>>) -> Parsed<Labelled<'a>> {
        let Some(node) = node else { return Ok(Labelled::Code) };
        Ok(match node.as_rule() {
            Rule::call_targets => Labelled::CallTargets(self.words(node)),
            Rule::call_prototype => Labelled::CallPrototype(self.signature(&mut node.into_inner())?.1),
            _ => Labelled::BranchTargets(self.each(node.into_inner(), Rule::declarator, Self::declarator)?),
        })
    }

    fn instruction(&self, node: Node<'a>) -> Parsed<Instruction<'a>> {
        let span = self.span(&node);
        let mut children = node.clone().into_inner();
        let guard = children.take_if(Rule::guard).map(|guard| self.operand(guard)).transpose()?;
        Ok(Instruction {
            guard,
            mnemonic: self.word(children.take_next()),
            operands: self.operands(node)?,
            span,
        })
    }

    fn declaration(&self, node: Node<'a>) -> Parsed<Declaration<'a>> {
        let mut children = node.into_inner();
        Ok(Declaration {
            linkage: linkage(&mut children),
            qualifiers: self.each(children.clone(), Rule::qualifier, Self::directive)?,
            is_managed: children.clone().any(is_managed),
            names: self.each(children, Rule::declarator, Self::declarator)?,
        })
    }

    fn directive(&self, node: Node<'a>) -> Parsed<Directive<'a>> {
        let mut children = node.into_inner();
        let name = self.word(children.take_next());
        Ok(Directive { name, values: self.each(children, Rule::integer, Self::natural)? })
    }

    fn declarator(&self, node: Node<'a>) -> Parsed<Declarator<'a>> {
        let size = |cursor: &Self, brackets: Node<'a>| {
            let inside = brackets.into_inner().find(|child| child.as_rule() != Rule::close_bracket);
            inside.map(|size| cursor.natural(size)).transpose()
        };
        let mut children = node.clone().into_inner();
        Ok(Declarator {
            name: self.word(children.take_next()),
            range: children.take_if(Rule::range).map_or(Ok(None), |range| size(self, range))?,
            has_fields: children.clone().any(|child| child.as_rule() == Rule::fields),
            dimensions: self.each(children, Rule::dimension, size)?,
            initializer: self.operands(node)?.pop(),
        })
    }

    /// Builds something from each of the nodes that match `rule`.
    fn each<T>(
        &self,
        nodes: Nodes<'a>,
        rule: Rule,
        build: impl Fn(&Self, Node<'a>) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        nodes.filter(|node| node.as_rule() == rule).map(|node| build(self, node)).collect()
    }
}

/// Whether this cannot be inside a function, which must then lack its closing brace. A prototype can.
fn ends_body(node: &Node) -> bool {
    node.as_rule() == Rule::EOI || (node.as_rule() == Rule::function && node.as_str().ends_with('{'))
}

fn is_managed(node: Node) -> bool {
    node.as_rule() == Rule::attribute && node.into_inner().any(|property| property.as_str() == ".managed")
}

fn linkage(nodes: &mut Nodes) -> Linkage {
    match nodes.take_if(Rule::linkage).map(|node| node.as_str()) {
        None => Linkage::Internal,
        Some(".visible") => Linkage::Visible,
        Some(".extern") => Linkage::Extern,
        Some(".weak") => Linkage::Weak,
        Some(_) => Linkage::Common,
    }
}
