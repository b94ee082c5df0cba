//! The part of YAML that text stubs use: block maps, block lists, flow lists and scalars.
//!
//! Every link reads libSystem's stub, which is nearly all long lists of names. This reader borrows each name from the
//! file, where a general parser would build tokens and strings for them and dominate a small link.

use anyhow::{Context, Result, bail, ensure};
use std::borrow::Cow;

const DEPTH_LIMIT: usize = 16;

pub(super) enum Node<'text> {
    Scalar(Cow<'text, str>),
    List(Vec<Node<'text>>),
    Map(Vec<(Cow<'text, str>, Node<'text>)>),
}

impl<'text> Node<'text> {
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Node::Map(entries) = self else { return None };
        entries.iter().find(|entry| entry.0 == key).map(|entry| &entry.1)
    }

    pub fn text(&self) -> Option<&str> {
        if let Node::Scalar(text) = self { Some(text) } else { None }
    }

    /// The list under `key`. A lone value counts as a list of one, and a missing one as empty.
    pub fn items(&self, key: &str) -> &[Self] {
        match self.get(key) {
            Some(Node::List(items)) => items,
            Some(node) => std::slice::from_ref(node),
            None => &[],
        }
    }

    pub fn texts(&self, key: &str) -> impl Iterator<Item = &str> + use<'_, 'text> {
        self.items(key).iter().filter_map(Node::text)
    }
}

pub(super) struct Document<'text> {
    /// What follows `---`, such as `!tapi-tbd-v3`.
    pub tag: &'text str,
    pub root: Node<'text>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Document<'_>>> {
    let mut reader = Reader { text, position: 0, line_start: 0 };
    reader.documents().with_context(|| format!("line {}", text[..reader.position].matches('\n').count() + 1))
}

struct Reader<'text> {
    text: &'text str,
    position: usize,
    line_start: usize,
}

impl<'text> Reader<'text> {
    fn rest(&self) -> &'text [u8] {
        &self.text.as_bytes()[self.position..]
    }

    fn take_until(&mut self, end: Option<usize>) -> &'text str {
        let start = self.position;
        self.position = end.map_or(self.text.len(), |length| start + length);
        self.text[start..self.position].trim_ascii()
    }

    fn take_line(&mut self) -> &'text str {
        self.take_until(memchr::memchr(b'\n', self.rest()))
    }

    /// Moves past blanks and comments. Returns the column of the next token, unless the document ends there.
    fn skip_blanks(&mut self) -> Option<usize> {
        loop {
            match self.rest() {
                [] => return None,
                [b'\n', ..] => (self.position, self.line_start) = (self.position + 1, self.position + 1),
                [b' ' | b'\t' | b'\r', ..] => self.position += 1,
                [b'#', ..] => _ = self.take_line(),
                [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] if self.position == self.line_start => return None,
                _ => return Some(self.position - self.line_start),
            }
        }
    }

    fn at_list_item(&self) -> bool {
        matches!(self.rest(), [b'-', b' ' | b'\r' | b'\n', ..])
    }

    fn key_length(&self) -> Option<usize> {
        let length = self.rest().iter().position(|&byte| !byte.is_ascii_alphanumeric() && !b"-_".contains(&byte))?;
        matches!(self.rest()[length..], [b':'] | [b':', b' ' | b'\t' | b'\r' | b'\n', ..]).then_some(length)
    }

    fn documents(&mut self) -> Result<Vec<Document<'text>>> {
        let mut documents = Vec::new();
        loop {
            ensure!(self.skip_blanks().is_none(), "unexpected text or indentation");
            if self.rest().is_empty() {
                return Ok(documents);
            }
            if let Some(tag) = self.take_line().strip_prefix("---") {
                documents.push(Document { tag: tag.trim(), root: self.node(0)? });
            }
        }
    }

    fn node(&mut self, depth: usize) -> Result<Node<'text>> {
        ensure!(depth < DEPTH_LIMIT, "nested too deeply");
        let Some(column) = self.skip_blanks() else { return Ok(Node::List(Vec::new())) };
        if self.at_list_item() {
            let mut items = Vec::new();
            while self.skip_blanks() == Some(column) && self.at_list_item() {
                self.position += 1;
                items.push(self.node(depth + 1)?);
            }
            return Ok(Node::List(items));
        }
        if self.key_length().is_some() {
            let mut entries = Vec::new();
            while self.skip_blanks() == Some(column) {
                let key = self.take_until(Some(self.key_length().context("expected a key")?));
                self.position += 1;
                let has_value = self.skip_blanks().is_some_and(|at| at > column || at == column && self.at_list_item());
                entries.push((key.into(), if has_value { self.node(depth + 1)? } else { Node::List(Vec::new()) }));
            }
            return Ok(Node::Map(entries));
        }
        if self.rest()[0] == b'[' { self.flow_list() } else { self.scalar(false) }
    }

    fn flow_list(&mut self) -> Result<Node<'text>> {
        let listed = &self.rest()[..memchr::memchr(b']', self.rest()).unwrap_or(0)];
        let mut items = Vec::with_capacity(memchr::memchr_iter(b',', listed).count() + 1);
        loop {
            self.position += 1;
            self.skip_blanks().context("a list has no closing bracket")?;
            if self.rest()[0] != b']' {
                items.push(self.scalar(true)?);
                self.skip_blanks();
            }
            match self.rest() {
                [b',', ..] => {}
                [b']', ..] => break,
                _ => bail!("expected a comma or a closing bracket"),
            }
        }
        self.position += 1;
        Ok(Node::List(items))
    }

    fn scalar(&mut self, in_list: bool) -> Result<Node<'text>> {
        let quote = self.rest()[0];
        if quote != b'\'' && quote != b'"' {
            let rest = self.rest();
            let end = if in_list { memchr::memchr3(b',', b']', b'\n', rest) } else { memchr::memchr(b'\n', rest) };
            let text = self.take_until(end);
            let comment = memchr::memchr_iter(b'#', text.as_bytes()).find(|&at| text[..at].ends_with(' '));
            return Ok(Node::Scalar(comment.map_or(text, |at| text[..at].trim_ascii_end()).into()));
        }
        // Within single quotes a quote is doubled; within double quotes a backslash comes before it.
        let escape = if quote == b'"' { b'\\' } else { quote };
        let mut text = Cow::Borrowed("");
        self.position += 1;
        let mut start = self.position;
        loop {
            self.position += memchr::memchr2(quote, escape, self.rest()).context("a string has no closing quote")?;
            text += &self.text[start..self.position];
            let is_escape =
                matches!(*self.rest(), [first, second, ..] if first == escape && (second == quote || second == escape));
            ensure!(is_escape || self.rest()[0] == quote, "unsupported escape sequence");
            self.position += 1;
            if !is_escape {
                return Ok(Node::Scalar(text));
            }
            start = self.position;
            self.position += 1;
        }
    }
}
