//! LLVM's container format: nested blocks of records, each a code and a list of numbers, packed into bits.
//!
//! A reader never descends. It steps over an inner block and gives its [`Span`], which can be opened at any later time.

use crate::{OrDamaged, damaged};
use anyhow::Result;

/// Reads past the end give zeros, so that only whole records need a check.
#[derive(Clone, Copy)]
pub struct Bits<'data> {
    data: &'data [u8],
    position: usize,
}

impl<'data> Bits<'data> {
    pub fn new(data: &'data [u8]) -> Self {
        Bits { data, position: 0 }
    }

    /// At least 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.data.get(start..start + 8).and_then(|bytes| bytes.try_into().ok()) {
            Some(bytes) => u64::from_le_bytes(bytes),
            None => last_word(self.data, start),
        };
        word >> (self.position % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// Chunks of `width` bits, from 2 to 32, whose top bit says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let mut value = chunk & (more - 1);
        let mut shift = 0u32;
        while chunk & more != 0 {
            shift = shift.wrapping_add(u32::from(width) - 1);
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)).wrapping_shl(shift);
        }
        value
    }

    /// The same for the width of nearly all fields. Their lengths vary too much for a branch to be predicted.
    #[inline(always)]
    fn variable_6(&mut self) -> u64 {
        const MORE: u64 = 0b100000_100000_100000_100000;
        let word = self.peek();
        if word & MORE == MORE {
            return self.variable(6);
        }
        let length = (!word & MORE).trailing_zeros() + 1;
        self.position += length as usize;
        let chunks = word & ((1 << length) - 1);
        chunks & 31 | chunks >> 1 & 31 << 5 | chunks >> 2 & 31 << 10 | chunks >> 3 & 31 << 15
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Scalar) -> u64 {
        const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Scalar::Literal(value) => value,
            Scalar::Fixed(width) => self.fixed(width),
            Scalar::Variable(width) => self.variable(width),
            Scalar::Character => CHARACTERS[self.fixed(6) as usize].into(),
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    /// The length of a list, whose elements take at least a bit each.
    #[inline(always)]
    fn count(&mut self, end: usize) -> Result<usize> {
        let count = self.variable(6);
        (count <= end.saturating_sub(self.position) as u64).or_damaged("a list is longer than its block")?;
        Ok(count as usize)
    }
}

#[cold]
fn last_word(data: &[u8], start: usize) -> u64 {
    data.get(start..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[derive(Clone, Copy)]
enum Scalar {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Character,
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Scalar),
    Blob,
}

/// A recipe for a kind of record.
#[derive(Clone)]
struct Abbreviation {
    code: Scalar,
    fields: Vec<Scalar>,
    tail: Tail,
}

/// The abbreviations that all blocks of a kind start with.
#[derive(Default)]
pub struct BlockInfo(Vec<(u64, Vec<Abbreviation>)>);

impl BlockInfo {
    pub fn read(data: &[u8], span: Span) -> Result<BlockInfo> {
        let (none, mut info, mut record) = (BlockInfo::default(), BlockInfo::default(), Vec::new());
        let mut reader = Reader::open(data, span, &none);
        loop {
            let entry = reader.next(&mut record)?;
            let defined = std::mem::take(&mut reader.own);
            if let Some((_, abbreviations)) = info.0.last_mut() {
                abbreviations.extend(defined);
            }
            match (entry, record.first()) {
                (Entry::End, _) => return Ok(info),
                (Entry::Record(1), Some(&id)) => info.0.push((id, Vec::new())),
                _ => {}
            }
        }
    }
}

/// Where a block's contents lie, in bits.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub id: u64,
    pub width: u8,
    start: usize,
    end: usize,
}

impl Span {
    /// The blocks of a file, after its magic number.
    pub fn file(data: &[u8]) -> Span {
        Span { id: u64::MAX, width: 2, start: 32, end: data.len() * 8 }
    }

    pub fn bytes(&self) -> usize {
        (self.end - self.start) / 8
    }

    pub fn contents<'data>(&self, data: &'data [u8]) -> &'data [u8] {
        &data[self.start / 8..self.end / 8]
    }
}

pub enum Entry {
    End,
    Block(Span),
    Record(u64),
}

#[derive(Clone)]
pub struct Reader<'info, 'data> {
    bits: Bits<'data>,
    width: u8,
    end: usize,
    inherited: &'info [Abbreviation],
    own: Vec<Abbreviation>,
    /// Of the last record that had one.
    pub blob: &'data [u8],
    /// An array of more bytes than this is left out of its record, and put in `long_array`.
    pub longest_array: usize,
    pub long_array: Option<LongArray<'data>>,
}

/// Elements of one width, of at most a byte. As fields of a record they would take eight times their size.
#[derive(Clone, Copy)]
pub struct LongArray<'data> {
    bits: Bits<'data>,
    element: Scalar,
    count: usize,
}

impl LongArray<'_> {
    pub fn bytes(mut self) -> impl ExactSizeIterator<Item = u8> {
        (0..self.count).map(move |_| self.bits.scalar(self.element) as u8)
    }
}

/// What it takes to read any record of a block a second time.
#[derive(Default)]
pub struct Recall {
    start: usize,
    end: usize,
    width: u8,
    abbreviations: Vec<Abbreviation>,
}

impl Recall {
    /// `distance` is in bits from the block's start.
    pub fn read(&self, data: &[u8], distance: u32, record: &mut Vec<u64>) -> Option<u64> {
        let Recall { start, end, width, .. } = *self;
        let bits = Bits { data, position: start + distance as usize };
        Reader {
            bits,
            width,
            end,
            inherited: &self.abbreviations,
            own: Vec::new(),
            blob: &[],
            longest_array: usize::MAX,
            long_array: None,
        }
        .next_record(record)
        .ok()?
    }
}

impl<'info, 'data> Reader<'info, 'data> {
    pub fn open(data: &'data [u8], span: Span, info: &'info BlockInfo) -> Self {
        let inherited = info.0.iter().find(|entry| entry.0 == span.id).map_or(&[][..], |entry| &entry.1);
        let bits = Bits { data, position: span.start };
        Reader {
            bits,
            width: span.width,
            end: span.end,
            inherited,
            own: Vec::new(),
            blob: &[],
            longest_array: usize::MAX,
            long_array: None,
        }
    }

    /// In bits.
    pub fn position(&self) -> usize {
        self.bits.position
    }

    /// Goes on at a later position within the block.
    pub fn skip_to(&mut self, position: usize) -> Result<()> {
        (self.bits.position..=self.end).contains(&position).or_damaged("an index of records is wrong")?;
        self.bits.position = position;
        Ok(())
    }

    /// The code of the record that comes next, unless something else does.
    #[inline]
    pub fn peek_code(&self) -> Option<u64> {
        let mut bits = self.bits;
        match bits.fixed(self.width) as usize {
            0..3 => None,
            3 => Some(bits.variable(6)),
            id => self.inherited.iter().chain(&self.own).nth(id - 4).map(|abbreviation| bits.scalar(abbreviation.code)),
        }
    }

    /// For a reader that began at `start` and has reached its block's end.
    pub fn into_recall(mut self, start: usize) -> Recall {
        self.own.splice(0..0, self.inherited.iter().cloned());
        Recall { start, end: self.end, width: self.width, abbreviations: self.own }
    }

    pub fn remaining_bytes(&self) -> usize {
        self.end.saturating_sub(self.bits.position) / 8
    }

    /// The next record's code, stepping over inner blocks.
    pub fn next_record(&mut self, record: &mut Vec<u64>) -> Result<Option<u64>> {
        loop {
            match self.next(record)? {
                Entry::End => return Ok(None),
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
            }
        }
    }

    /// A record's operands go into `record`.
    #[inline]
    pub fn next(&mut self, record: &mut Vec<u64>) -> Result<Entry> {
        record.clear();
        let mut id = self.bits.fixed(self.width);
        while id == 2 {
            self.define_abbreviation()?;
            id = self.bits.fixed(self.width);
        }
        // A local copy stays in registers.
        let (mut bits, end) = (self.bits, self.end);
        let entry = match id {
            0 => Entry::End,
            1 => {
                let (id, width) = (bits.variable(8), bits.variable(4));
                (2..=32).contains(&width).or_damaged("a block's code width is out of range")?;
                bits.align();
                let words = bits.fixed(32) as usize;
                let start = bits.position;
                bits.position += words * 32;
                Entry::Block(Span { id, width: width as u8, start, end: bits.position })
            }
            3 => {
                let (code, count) = (bits.variable(6), bits.count(end)?);
                record.resize(count, 0);
                for field in record.iter_mut() {
                    *field = bits.variable_6();
                }
                Entry::Record(code)
            }
            _ => {
                let index = id as usize - 4;
                let abbreviation = self.inherited.get(index).or_else(|| self.own.get(index - self.inherited.len()));
                let abbreviation = abbreviation.or_damaged("a record uses an unknown abbreviation")?;
                let code = bits.scalar(abbreviation.code);
                record.extend(abbreviation.fields.iter().map(|&field| bits.scalar(field)));
                match abbreviation.tail {
                    Tail::None => {}
                    Tail::Array(element) => {
                        let count = bits.count(end)?;
                        match element {
                            Scalar::Variable(6) => record.extend((0..count).map(|_| bits.variable_6())),
                            Scalar::Fixed(..=8) | Scalar::Character if count > self.longest_array => {
                                self.long_array = Some(LongArray { bits, element, count });
                                bits.position +=
                                    count * if let Scalar::Fixed(width) = element { width.into() } else { 6 };
                            }
                            _ => record.extend((0..count).map(|_| bits.scalar(element))),
                        }
                    }
                    Tail::Blob => {
                        let length = bits.count(end)?;
                        bits.align();
                        let start = bits.position / 8;
                        self.blob = bits.data.get(start..start + length).or_damaged("a blob is cut short")?;
                        bits.position += length * 8;
                        bits.align();
                    }
                }
                Entry::Record(code)
            }
        };
        self.bits = bits;
        (bits.position <= end).or_damaged("a block is cut short")?;
        Ok(entry)
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let count = self.bits.variable(5);
        (count <= 256).or_damaged("an abbreviation is too long")?;
        let (mut fields, mut tail, mut is_array) = (Vec::new(), Tail::None, false);
        for remaining in (0..count).rev() {
            let scalar = if self.bits.fixed(1) == 1 {
                Scalar::Literal(self.bits.variable(8))
            } else {
                match self.bits.fixed(3) {
                    encoding @ (1 | 2) => match (encoding, self.bits.variable(5)) {
                        (_, 0) => Scalar::Literal(0),
                        (1, width @ ..=32) => Scalar::Fixed(width as u8),
                        (_, width @ 2..=32) => Scalar::Variable(width as u8),
                        _ => return Err(damaged("an abbreviation's width is out of range")),
                    },
                    3 if remaining == 1 => {
                        is_array = true;
                        continue;
                    }
                    4 => Scalar::Character,
                    5 if remaining == 0 && !is_array => {
                        tail = Tail::Blob;
                        continue;
                    }
                    _ => return Err(damaged("an abbreviation is malformed")),
                }
            };
            if is_array { tail = Tail::Array(scalar) } else { fields.push(scalar) }
        }
        (!fields.is_empty()).or_damaged("an abbreviation has no code")?;
        self.own.push(Abbreviation { code: fields.remove(0), fields, tail });
        Ok(())
    }
}

/// The operands of a record that are still to be read.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().or_damaged("a record is too short")
    }

    /// A field that older writers leave out.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        self.0.split_off(..count as usize).or_damaged("a record is too short")
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Signed numbers keep their sign in the lowest bit.
pub fn signed(encoded: u64) -> u64 {
    match encoded {
        1 => 1 << 63,
        _ if encoded & 1 == 0 => encoded >> 1,
        _ => (encoded >> 1).wrapping_neg(),
    }
}

/// Fields that hold a byte each.
pub fn text(fields: &[u64]) -> String {
    String::from_utf8_lossy(&fields.iter().map(|&field| field as u8).collect::<Vec<u8>>()).into_owned()
}

/// An alignment is stored as its logarithm plus one, or as zero if none is given.
#[inline]
pub fn alignment(encoded: u64) -> Result<Option<u8>> {
    (encoded <= 33).or_damaged("an alignment is out of range")?;
    Ok((encoded as u8).checked_sub(1))
}
