//! The words, numbers and strings of one line of text.

use anyhow::{Context, Result, bail, ensure};

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// What is left of a line.
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Tokens<'a> {
    /// A word, a number or a sign; empty at the end of the line.
    pub fn peek(&self) -> &'a str {
        let text = self.0.trim_start();
        let bytes = text.as_bytes();
        let length = match bytes {
            [] | [b';', ..] => 0,
            [b'-', b'>', ..] => 2,
            [first, ..] if is_name_byte(*first) || matches!(first, b'%' | b'-' | b'+') => {
                let is_decimal = matches!(first, b'0'..=b'9' | b'-') && !text.starts_with("0x");
                let is_exponent_sign = |index: usize| is_decimal && bytes[index - 1..=index] == *b"e-";
                (1..bytes.len()).find(|&at| !is_name_byte(bytes[at]) && !is_exponent_sign(at)).unwrap_or(bytes.len())
            }
            _ => text.chars().next().map_or(0, char::len_utf8),
        };
        &text[..length]
    }

    pub fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.0 = &self.0.trim_start()[token.len()..];
        token
    }

    /// Consumes the next token if `convert` accepts it.
    pub fn take<T>(&mut self, convert: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        convert(self.peek()).inspect(|_| _ = self.next())
    }

    pub fn require<T>(&mut self, what: &str, convert: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.take(convert).with_context(|| format!("expected {what}, found `{}`", self.peek()))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.take(|next| (next == token).then_some(())).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected `{token}`, found `{}`", self.peek());
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(self.peek().is_empty(), "unexpected `{}`", self.peek());
        Ok(())
    }

    pub fn number<T: TryFrom<i128>>(&mut self) -> Result<T> {
        self.require("a number", |token| {
            let number = token.strip_prefix("0x").map_or_else(|| token.parse(), |hex| i128::from_str_radix(hex, 16));
            T::try_from(number.ok()?).ok()
        })
    }

    /// `+8`, `-8` or nothing.
    pub fn offset(&mut self) -> i64 {
        self.take(|token| token.starts_with(['+', '-']).then(|| token.parse().ok())?).unwrap_or(0)
    }

    /// The logarithm of `align N`, or zero if that is not next.
    pub fn alignment(&mut self) -> Result<u8> {
        let alignment: u64 = if self.eat("align") { self.number()? } else { 1 };
        ensure!(alignment.is_power_of_two(), "an alignment is a power of two");
        Ok(alignment.ilog2() as u8)
    }

    /// Any number of flags, by their names in lower case.
    pub fn flags<F: bitflags::Flags>(&mut self) -> F {
        let mut flags = F::empty();
        while let Some(flag) = self.take(|token| F::from_name(&token.to_uppercase())) {
            flags.insert(flag);
        }
        flags
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        self.expect("\"")?;
        let Some((quoted, rest)) = self.0.split_once('"') else { bail!("a string does not end") };
        self.0 = rest;
        let mut pieces = quoted.split('\\');
        let mut bytes = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let (digits, plain) = piece.split_at_checked(2).context("an escape has two digits")?;
            bytes.push(u8::from_str_radix(digits, 16)?);
            bytes.extend(plain.bytes());
        }
        Ok(bytes)
    }

    pub fn string(&mut self) -> Result<String> {
        Ok(String::from_utf8(self.bytes()?)?)
    }

    /// Items between brackets, separated by commas.
    pub fn list<T>(&mut self, brackets: [&str; 2], mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect(brackets[0])?;
        let mut items = Vec::new();
        while !self.eat(brackets[1]) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
