//! Expressions, with the precedence that Darwin's assembler gives its operators.

use super::source::split_name;
use super::{Assembler, find};
use smallvec::SmallVec;

/// What follows `@`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    None,
    Page,
    PageOffset,
    Got,
    GotPage,
    GotPageOffset,
    ThreadLocal,
    ThreadLocalPage,
    ThreadLocalPageOffset,
}

const VARIANTS: [(&str, Variant); 8] = [
    ("page", Variant::Page),
    ("pageoff", Variant::PageOffset),
    ("gotpcrel", Variant::Got),
    ("gotpage", Variant::GotPage),
    ("gotpageoff", Variant::GotPageOffset),
    ("tlvp", Variant::ThreadLocal),
    ("tlvppage", Variant::ThreadLocalPage),
    ("tlvppageoff", Variant::ThreadLocalPageOffset),
];

impl Variant {
    pub fn is_indirect(self) -> bool {
        !matches!(self, Variant::None | Variant::Page | Variant::PageOffset)
    }
}

/// A number, plus one symbol's address, minus another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub number: i64,
    pub variant: Variant,
    pub(super) plus: Option<u32>,
    pub(super) minus: Option<u32>,
}

impl Value {
    pub const fn of(number: i64) -> Value {
        Value { number, variant: Variant::None, plus: None, minus: None }
    }

    pub fn constant(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.number)
    }

    fn add(mut self, mut other: Value) -> Option<Value> {
        let variant = match (self.variant, other.variant) {
            (Variant::None, Variant::None) => Variant::None,
            (variant, _) if other.constant().is_some() => variant,
            (_, variant) => self.constant().map(|_| variant)?,
        };
        for (plus, minus) in [(&mut self.plus, &mut other.minus), (&mut other.plus, &mut self.minus)] {
            if plus == minus {
                (*plus, *minus) = (None, None);
            }
        }
        let one_of = |left: Option<u32>, right: Option<u32>| left.and(right).is_none().then_some(left.or(right));
        let (plus, minus) = (one_of(self.plus, other.plus)?, one_of(self.minus, other.minus)?);
        Some(Value { number: self.number.wrapping_add(other.number), variant, plus, minus })
    }

    pub(super) fn subtract(self, other: Value) -> Option<Value> {
        (other.variant == Variant::None).then_some(())?;
        self.add(Value { number: other.number.wrapping_neg(), plus: other.minus, minus: other.plus, ..other })
    }
}

/// Longer spellings come first. The second precedence is that within an instruction in Intel's syntax.
#[rustfmt::skip]
const OPERATORS: [(&str, [u8; 2]); 19] = [
    ("&&", [1, 1]), ("||", [1, 1]), ("==", [5, 5]), ("!=", [5, 5]), ("<>", [5, 5]), ("<=", [5, 5]), (">=", [5, 5]),
    ("<<", [6, 6]), (">>", [6, 6]), ("<", [5, 5]), (">", [5, 5]), ("|", [2, 2]), ("^", [2, 3]), ("&", [2, 4]),
    ("+", [7, 7]), ("-", [7, 7]), ("*", [8, 8]), ("/", [8, 8]), ("%", [8, 8]),
];
const UNARY: u8 = 9;

fn apply(operator: &str, precedence: u8, values: &mut SmallVec<[Value; 4]>) -> Option<()> {
    let right = values.pop()?;
    let left = if precedence == UNARY { Value::of(0) } else { values.pop()? };
    let truth = |holds: bool| -i64::from(holds);
    values.push(match operator {
        "+" => left.add(right)?,
        "-" => left.subtract(right)?,
        _ => {
            let (left, right) = (left.constant()?, right.constant()?);
            Value::of(match operator {
                "~" => !right,
                "!" => i64::from(right == 0),
                "&&" => i64::from(left != 0 && right != 0),
                "||" => i64::from(left != 0 || right != 0),
                "==" => truth(left == right),
                "!=" | "<>" => truth(left != right),
                "<=" => truth(left <= right),
                ">=" => truth(left >= right),
                "<" => truth(left < right),
                ">" => truth(left > right),
                "<<" => left.checked_shl(right.try_into().ok()?)?,
                ">>" => (left as u64).checked_shr(right.try_into().ok()?)? as i64,
                "|" => left | right,
                "^" => left ^ right,
                "&" => left & right,
                "*" => left.wrapping_mul(right),
                "/" => left.checked_div(right)?,
                "%" => left.checked_rem(right)?,
                _ => return None,
            })
        }
    });
    Some(())
}

fn number(word: &str) -> Option<i64> {
    let word = word.trim_end_matches(['U', 'L', 'u', 'l']);
    let (radix, digits) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &word[2..]),
        [b'0', b'b' | b'B', ..] => (2, &word[2..]),
        [b'0', ..] => (8, word),
        _ => (10, word),
    };
    Some(u64::from_str_radix(digits, radix).ok()? as i64)
}

impl Assembler {
    pub fn evaluate(&mut self, text: &str) -> Option<Value> {
        self.evaluate_in(text, false)
    }

    pub fn constant(&mut self, text: &str) -> Option<i64> {
        self.evaluate(text)?.constant()
    }

    pub fn evaluate_in(&mut self, text: &str, is_intel: bool) -> Option<Value> {
        let (mut values, mut pending) = (SmallVec::<[Value; 4]>::new(), SmallVec::<[(&str, u8); 4]>::new());
        let mut rest = text.trim();
        loop {
            while rest.starts_with(['(', '-', '+', '~', '!']) {
                pending.push((&rest[..1], if rest.starts_with('(') { 0 } else { UNARY }));
                rest = rest[1..].trim_start();
            }
            values.push(self.term(&mut rest)?);
            let mut reduce = |pending: &mut SmallVec<[(&str, u8); 4]>, least: u8| {
                while let Some(&(operator, precedence)) = pending.last().filter(|last| last.1 >= least) {
                    apply(operator, precedence, &mut values)?;
                    pending.pop();
                }
                Some(())
            };
            while let Some(after) = rest.trim_start().strip_prefix(')') {
                reduce(&mut pending, 1)?;
                pending.pop()?;
                rest = after;
            }
            rest = rest.trim_start();
            if rest.is_empty() {
                reduce(&mut pending, 1)?;
                return values.pop().filter(|_| pending.is_empty());
            }
            let &(operator, precedences) = OPERATORS.iter().find(|entry| rest.starts_with(entry.0))?;
            let precedence = precedences[usize::from(is_intel)];
            reduce(&mut pending, precedence)?;
            // There the sign would fill the number.
            if is_intel && operator == ">>" && values.last()?.number < 0 {
                return None;
            }
            pending.push((operator, precedence));
            rest = rest[operator.len()..].trim_start();
        }
    }

    fn term(&mut self, rest: &mut &str) -> Option<Value> {
        if let Some(after) = rest.strip_prefix('\'') {
            let length = if after.starts_with('\\') { 2 } else { 1 };
            *rest = after.get(length..)?.strip_prefix('\'')?;
            return Some(Value::of((*super::directives::unescape(&after[..length])?.first()?).into()));
        }
        let word;
        (word, *rest) = split_name(rest)?;
        let mut variant = Variant::None;
        if let Some(after) = rest.strip_prefix('@') {
            let (name, after) = split_name(after)?;
            (variant, *rest) = (find(&VARIANTS, &name.to_ascii_lowercase())?, after);
        }
        if let Some(label) = word.strip_suffix(['b', 'f']).and_then(|digits| digits.parse().ok()) {
            return self.look_up(&self.numeric_name(label, word.ends_with('f')), variant);
        }
        match word.as_bytes() {
            [b'0'..=b'9', ..] => number(word).filter(|_| variant == Variant::None).map(Value::of),
            b"." => Some(Value { variant, ..self.here() }).filter(|_| !variant.is_indirect()),
            _ => self.look_up(word, variant),
        }
    }
}
