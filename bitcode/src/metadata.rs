//! The metadata that we use: plain nodes, strings and constants. Of debug information, only where each record lies.

use crate::OrDamaged;
use crate::bitstream::{Bits, Fields, Reader, Recall, text};
use crate::constants::Constants;
use anyhow::Result;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::ops::Range;
use thinweld_ir::AliasTag;
use twox_hash::XxHash3_64;

/// Deeper nesting than this loses its alias tag.
const STEP_LIMIT: usize = 64;
/// The operand that names nothing.
const NULL: u32 = u32::MAX;

/// The codes of the record that says how far away the index is, and of the index.
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;

fn skip_to_index(reader: &mut Reader, offset: &[u64]) -> Result<()> {
    let halves = Fields(offset).take(2)?;
    reader.skip_to(reader.position().saturating_add((halves[0] | halves[1] << 32) as usize))
}

pub enum Entry {
    /// Into the module's bytes.
    String(Range<u32>),
    /// A constant, by its value number.
    Value(u32),
    Node(Range<u32>),
    /// How many bits into its block the record is.
    Other(u32),
}

/// The metadata of a module or of one function.
#[derive(Default)]
pub struct Table {
    first: u32,
    entries: Vec<Entry>,
    operands: Vec<u32>,
    named: Vec<(String, Vec<u32>)>,
    /// Each node that says where a global variable is, with that variable's value number.
    pub described: Vec<(u32, u32)>,
    recall: Recall,
}

impl Table {
    /// For a function, whose numbers follow the module's.
    pub fn after(module: &Table) -> Self {
        Table { first: module.len() as u32, ..Table::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn read(&mut self, mut reader: Reader, record: &mut Vec<u64>) -> Result<()> {
        let (mut name, start) = (String::new(), reader.position());
        if start / 8 > u32::MAX as usize / 2 || reader.remaining_bytes() > u32::MAX as usize / 8 {
            return Err(crate::unsupported("more than 512 MiB of metadata in one module"));
        }
        while let (distance, Some(code)) = (reader.position() - start, reader.next_record(record)?) {
            let mut fields = Fields(record);
            match code {
                2 | 3 | 5 => self.add_plain(code, record)?,
                4 => name = text(record),
                10 => self.named.push((std::mem::take(&mut name), record.iter().map(|&id| id as u32).collect())),
                35 => {
                    let (count, offset) = (fields.next()?, fields.next()? as usize);
                    let (lengths, rest) = reader.blob.split_at_checked(offset).or_damaged("strings are cut short")?;
                    (count <= offset as u64 * 2).or_damaged("strings are cut short")?;
                    let mut lengths = Bits::new(lengths);
                    // A blob is padded to whole words.
                    let mut next = (reader.position() / 8 - reader.blob.len().next_multiple_of(4) + offset) as u64;
                    let end = next + rest.len() as u64;
                    for _ in 0..count {
                        let first = next;
                        next = next.saturating_add(lengths.variable(6));
                        (next <= end).or_damaged("strings are cut short")?;
                        self.entries.push(Entry::String(first as u32..next as u32));
                    }
                }
                36 => {
                    const DEBUG: u64 = 0;
                    let global = fields.next()? as u32;
                    let places = fields.0.as_chunks().0.iter().filter(|[kind, _]| *kind == DEBUG);
                    self.described.extend(places.map(|&[_, node]| (node as u32, global)));
                }
                INDEX_OFFSET => self.read_indexed(&mut reader, start, record)?,
                // Kinds, attachments and the index take no number.
                6 | 11 | INDEX => {}
                _ => self.entries.push(Entry::Other(distance as u32)),
            }
        }
        self.entries.shrink_to_fit();
        self.recall = reader.into_recall(start);
        Ok(())
    }

    /// A constant or a tuple.
    fn add_plain(&mut self, code: u64, record: &[u64]) -> Result<()> {
        let start = self.operands.len() as u32;
        if code == 2 {
            self.entries.push(Entry::Value(Fields(record).take(2)?[1] as u32));
        } else {
            self.operands.extend(record.iter().map(|&operand| (operand as u32).wrapping_sub(1)));
            self.entries.push(Entry::Node(start..self.operands.len() as u32));
        }
        Ok(())
    }

    /// A large block says where each record starts, so those of debug information need not be read to be passed.
    fn read_indexed(&mut self, reader: &mut Reader, start: usize, record: &mut Vec<u64>) -> Result<()> {
        let (mut after, mut distances) = (reader.clone(), Vec::new());
        skip_to_index(&mut after, record)?;
        let end = after.position();
        (after.next_record(&mut distances)? == Some(INDEX)).or_damaged("an index of records is wrong")?;
        self.entries.reserve_exact(distances.len());
        let add = |position: &mut usize, &distance: &u64| {
            *position = position.saturating_add(distance as usize);
            Some(*position)
        };
        let mut starts = distances.iter().scan(reader.position(), add).peekable();
        while reader.position() < end {
            let position = reader.position();
            let is_listed = std::iter::from_fn(|| starts.next_if(|&next| next <= position)).last() == Some(position);
            let is_debug = |code| !matches!(code, 2..=6 | 10 | 11 | 35 | 36 | INDEX_OFFSET | INDEX);
            let code = match reader.peek_code().filter(|&code| is_listed && is_debug(code)) {
                Some(code) => reader.skip_to(starts.peek().copied().unwrap_or(end)).map(|()| code)?,
                None => reader.next_record(record)?.or_damaged("a block is cut short")?,
            };
            match code {
                2 | 3 | 5 => self.add_plain(code, record)?,
                _ => self.entries.push(Entry::Other((position - start) as u32)),
            }
        }
        reader.skip_to(after.position())
    }

    /// Whether a block has a list of this name with anything in it. That takes far less than reading it.
    pub fn lists_any(mut reader: Reader, wanted: &str) -> Result<bool> {
        let (mut record, mut is_wanted) = (Vec::new(), false);
        while let Some(code) = reader.next_record(&mut record)? {
            match code {
                INDEX_OFFSET => skip_to_index(&mut reader, &record)?,
                4 => is_wanted = text(&record) == wanted,
                10 if is_wanted => return Ok(!record.is_empty()),
                _ => {}
            }
        }
        Ok(false)
    }

    /// Gives the kind of a record of debug information. `bytes` are the module's, here and below.
    pub fn decode(&self, id: u32, bytes: &[u8], fields: &mut Vec<u64>) -> Option<u64> {
        if let Entry::Other(distance) = *self.entry(id)? { self.recall.read(bytes, distance, fields) } else { None }
    }

    pub fn named(&self, name: &str) -> &[u32] {
        self.named.iter().find(|entry| entry.0 == name).map_or(&[], |entry| &entry.1)
    }

    pub fn entry(&self, id: u32) -> Option<&Entry> {
        self.entries.get(id.checked_sub(self.first)? as usize)
    }

    /// Empty for anything but a plain node.
    pub fn node(&self, id: u32) -> &[u32] {
        match self.entry(id) {
            Some(Entry::Node(range)) => &self.operands[range.start as usize..range.end as usize],
            _ => &[],
        }
    }

    pub fn string<'data>(&self, id: u32, bytes: &'data [u8]) -> Option<&'data [u8]> {
        if let Entry::String(range) = self.entry(id)? {
            bytes.get(range.start as usize..range.end as usize)
        } else {
            None
        }
    }

    pub fn integer(&self, id: u32, constants: Constants) -> Option<i64> {
        if let Entry::Value(value) = self.entry(id)? { constants.integer(*value) } else { None }
    }
}

/// What has been worked out about the nodes of one table.
#[derive(Default)]
pub struct Findings {
    /// Each with how deeply its node nests.
    hashes: HashMap<u32, (u64, usize)>,
    tags: HashMap<u32, Option<AliasTag>>,
}

/// All metadata that a function can name: the module's, then its own.
pub struct Metadata<'a> {
    pub tables: [&'a Table; 2],
    pub constants: Constants<'a>,
    pub bytes: &'a [u8],
}

impl<'a> Metadata<'a> {
    fn side(&self, id: u32) -> usize {
        usize::from(id >= self.tables[1].first)
    }

    fn table(&self, id: u32) -> &'a Table {
        self.tables[self.side(id)]
    }

    /// Of an entry's structure. Nodes without cycles are written after their operands.
    fn hash(&self, id: u32, findings: &mut [&mut Findings; 2], room: usize) -> Option<(u64, usize)> {
        if let Some(&known) = findings[self.side(id)].hashes.get(&id) {
            return Some(known).filter(|known| known.1 <= room);
        }
        let mut depth = 0;
        let hash = match self.table(id).entry(id)? {
            Entry::String(_) => XxHash3_64::oneshot(self.string(id)?),
            Entry::Value(_) => self.integer(id).unwrap_or(0),
            Entry::Node(_) => {
                let (room, mut bytes) = (room.checked_sub(1)?, Vec::new());
                for &operand in self.node(id) {
                    let (hash, inner) = if operand < id { self.hash(operand, findings, room)? } else { (0, 0) };
                    bytes.extend(hash.to_le_bytes());
                    depth = depth.max(inner + 1);
                }
                XxHash3_64::oneshot_with_seed(1, &bytes)
            }
            Entry::Other(_) => 0,
        };
        findings[self.side(id)].hashes.insert(id, (hash, depth));
        Some((hash, depth))
    }

    fn node(&self, id: u32) -> &'a [u32] {
        self.table(id).node(id)
    }

    fn string(&self, id: u32) -> Option<&'a [u8]> {
        self.table(id).string(id, self.bytes)
    }

    fn integer(&self, id: u32) -> Option<u64> {
        self.table(id).integer(id, self.constants).map(|integer| integer as u64)
    }

    pub fn branch_weights(&self, id: u32) -> Option<SmallVec<[u32; 4]>> {
        let (&kind, operands) = self.node(id).split_first()?;
        (self.string(kind)? == b"branch_weights").then_some(())?;
        let weights = operands.iter().skip_while(|&&operand| self.string(operand).is_some());
        weights.map(|&weight| Some(self.integer(weight)? as u32)).collect()
    }

    /// `findings` go with the tables.
    pub fn alias_tag(&self, id: u32, mut findings: [&mut Findings; 2]) -> Option<AliasTag> {
        if let Some(known) = findings[self.side(id)].tags.get(&id) {
            return known.clone();
        }
        let tag = self.read_alias_tag(id, &mut findings);
        findings[self.side(id)].tags.entry(id).or_insert(tag).clone()
    }

    /// A tag is a base type, an access type and an offset. A type is a name, then pairs of a member's type and offset;
    /// a scalar's one member is its parent, and the root has none.
    fn read_alias_tag(&self, id: u32, findings: &mut [&mut Findings; 2]) -> Option<AliasTag> {
        let &[mut ty, access, offset, ..] = self.node(id) else { return None };
        let mut offset = self.integer(offset)?;
        let (mut steps, mut reaches_access) = (SmallVec::<[(u64, u64); 8]>::new(), false);
        while ty != NULL && steps.len() < STEP_LIMIT {
            let (&name, members) = self.node(ty).split_first()?;
            self.string(name)?;
            steps.push((self.hash(ty, findings, STEP_LIMIT)?.0, offset));
            reaches_access |= ty == access && offset == 0;
            (ty, offset) = match *members {
                [] => (NULL, 0),
                [parent] => (parent, offset),
                _ => {
                    let pairs = members.as_chunks::<2>().0;
                    let after = pairs.partition_point(|pair| self.integer(pair[1]) <= Some(offset));
                    let [member, start] = pairs[after.checked_sub(1)?];
                    (member, offset.checked_sub(self.integer(start)?)?)
                }
            };
        }
        (ty == NULL && reaches_access).then(|| AliasTag(steps[..].into()))
    }
}
