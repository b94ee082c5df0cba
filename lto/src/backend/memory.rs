//! Remembers what optimising and compiling each function gave, and recalls it in later links.
//!
//! A record is filed under the shape of the body that the stage started from. It lists the questions that the stage asked,
//! with a digest of the answers. If they are answered alike today, the stage would ask the same and give the same.
//!
//! No IR is stored. Of an optimised body only the shape is, and the body is made again if something needs it.

use super::inquiry::{Inquiry, Question};
use super::{Contents, Outline};
use crate::cache::{Cache, Digest, Digester, Legend, Numbering, Pack, Shape, rename};
use crate::references::References;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use std::sync::OnceLock;
use thinweld_codegen::{CompiledFunction, Environment};
use thinweld_ir::debug::{Node, Position};
use thinweld_ir::{Function, Renaming, SymbolId};
use thinweld_passes::Surroundings;

/// A function that looks into a constant with more symbols than this is not kept, since many may look into the same.
const LARGEST_CONSTANT: usize = 4096;

pub struct Memory<'a> {
    pub cache: &'a Cache<'a>,
    contents: &'a Contents<'a>,
    pack: Pack<'a>,
    /// By definition.
    legends: Vec<OnceLock<Legend>>,
}

/// One stage's work on one function.
pub struct Task<'a> {
    pub index: u32,
    pub level: u8,
    /// Of the body that it starts from.
    pub shape: &'a Shape,
}

#[derive(Clone, Copy, Hash)]
pub enum Stage {
    Optimise,
    Generate,
}

/// Symbols are numbered here and in what follows it.
#[derive(Serialize, Deserialize)]
struct Interview {
    questions: Vec<(Question, SymbolId)>,
    answers: Digest,
}

#[derive(Serialize, Deserialize)]
struct StoredOutline {
    digest: Digest,
    symbols: Vec<SymbolId>,
    size: u32,
    references: References,
}

/// Answers, with their symbols numbered on from those of the asking function. So it also shows which are the same.
struct Transcript {
    numbering: Numbering,
    answers: Digester,
}

impl Transcript {
    fn new(shape: &Shape) -> Self {
        Transcript { numbering: Numbering::starting_with(shape), answers: Digester::default() }
    }

    fn ask(&mut self, inquiry: &Inquiry, cache: &Cache, question: Question, symbol: SymbolId) -> Option<()> {
        let shape = match question {
            Question::Facts => {
                inquiry.facts(symbol).hash(&mut self.answers);
                return Some(());
            }
            Question::Addressing => {
                inquiry.addressing(symbol).hash(&mut self.answers);
                return Some(());
            }
            Question::Body => inquiry.body_shape(symbol, cache),
            Question::Constant => {
                let shape = inquiry.open_constant(symbol).and_then(|at| cache.shared(at)).map(|shared| &shared.shape);
                shape.is_none_or(|shape| shape.symbols.len() <= LARGEST_CONSTANT).then_some(shape)?
            }
        };
        shape.map(|shape| (shape.digest, shape.symbols.len())).hash(&mut self.answers);
        for &symbol in shape.iter().flat_map(|shape| &shape.symbols) {
            self.numbering.symbol(symbol).hash(&mut self.answers);
        }
        Some(())
    }
}

impl<'a> Memory<'a> {
    pub fn new(cache: &'a Cache<'a>, contents: &'a Contents<'a>) -> Self {
        let legends = contents.definitions.iter().map(|_| OnceLock::new()).collect();
        Memory { cache, contents, pack: cache.pack(contents.id), legends }
    }

    /// Readies a body that has just been read.
    pub fn admit(&self, index: u32, body: &mut Function) -> Shape {
        let symbol = self.contents.definitions[index as usize].symbol;
        self.legends[index as usize].get_or_init(|| Legend::extract(body, symbol));
        Shape::of_function(body)
    }

    /// The name keeps functions of one shape from piling up under one key.
    fn key(&self, stage: Stage, task: &Task) -> Digest {
        let name = self.contents.definitions[task.index as usize].source_name;
        Digester::of((stage, task.level, task.shape.digest, name))
    }

    /// Whether there is any record of this body, whatever the answers were.
    pub fn knows_body(&self, stage: Stage, task: &Task) -> bool {
        self.pack.find(self.key(stage, task), |_| Some(())).is_some()
    }

    fn recall<'b, Product: DeserializeOwned>(
        &self,
        stage: Stage,
        task: &Task,
        start: impl Fn() -> Inquiry<'b>,
    ) -> Option<(Inquiry<'b>, Numbering, Product)> {
        self.pack.find(self.key(stage, task), |record| {
            let (Interview { questions, answers }, rest) = postcard::take_from_bytes(record).ok()?;
            let (inquiry, mut transcript) = (start(), Transcript::new(task.shape));
            for (question, number) in questions {
                transcript.ask(&inquiry, self.cache, question, transcript.numbering.meaning(number)?)?;
            }
            (transcript.answers.digest() == answers).then_some(())?;
            Some((inquiry, transcript.numbering, postcard::from_bytes(rest).ok()?))
        })
    }

    /// Gives the interview to store, if it could be repeated, and the numbering at its end.
    fn transcribe(&self, task: &Task, inquiry: &Inquiry) -> (Option<Interview>, Numbering) {
        let mut transcript = Transcript::new(task.shape);
        let note = |(question, symbol)| {
            let known = transcript.numbering.count();
            let number = transcript.numbering.symbol(symbol);
            (transcript.numbering.count() == known).then_some(())?;
            transcript.ask(inquiry, self.cache, question, symbol).map(|()| (question, number))
        };
        let questions: Option<Vec<_>> = inquiry.questions().into_iter().map(note).collect();
        (questions.map(|questions| Interview { questions, answers: transcript.answers.digest() }), transcript.numbering)
    }

    pub fn recall_outline<'b>(&self, task: &Task, start: impl Fn() -> Inquiry<'b>) -> Option<(Inquiry<'b>, Outline)> {
        let (inquiry, numbering, stored) = self.recall(Stage::Optimise, task, start)?;
        let StoredOutline { digest, mut symbols, size, mut references } = stored;
        for symbol in symbols.iter_mut().chain(references.iter_mut().map(|reference| &mut reference.0)) {
            *symbol = numbering.meaning(*symbol)?;
        }
        Some((inquiry, Outline { shape: Some(Shape { digest, symbols }), size, references }))
    }

    pub fn keep_outline(&self, task: &Task, inquiry: &Inquiry, Outline { shape, size, references }: &Outline) {
        let ((Some(interview), mut numbering), Some(shape)) = (self.transcribe(task, inquiry), shape) else { return };
        let known = numbering.count();
        let symbols = shape.symbols.iter().map(|&symbol| numbering.symbol(symbol)).collect();
        let references = references.iter().map(|&(symbol, usage)| (numbering.symbol(symbol), usage)).collect();
        if numbering.count() == known {
            let stored = StoredOutline { digest: shape.digest, symbols, size: *size, references };
            self.pack.add(self.key(Stage::Optimise, task), &(interview, stored));
        }
    }

    pub fn recall_code<'b>(
        &self,
        task: &Task,
        start: impl Fn() -> Inquiry<'b>,
    ) -> Option<(Inquiry<'b>, CompiledFunction)> {
        let (inquiry, numbering, mut code) = self.recall(Stage::Generate, task, start)?;
        rename(&mut code, &mut Restoring { memory: self, numbering: &numbering, latest: None });
        Some((inquiry, code))
    }

    /// Also gives the code its real places in the source.
    pub fn keep_code(&self, task: &Task, inquiry: &Inquiry, code: &mut CompiledFunction) {
        let (interview, mut numbering) = self.transcribe(task, inquiry);
        let known = numbering.count();
        rename(code, &mut numbering);
        if let Some(interview) = interview.filter(|_| numbering.count() == known) {
            self.pack.add(self.key(Stage::Generate, task), &(interview, &*code));
        }
        rename(code, &mut Restoring { memory: self, numbering: &numbering, latest: None });
    }

    fn legend(&self, owner: SymbolId) -> Option<&Legend> {
        let of_import = || Some(&self.cache.shared(*self.contents.unit.imports.get(&owner)?)?.legend);
        self.contents.find(owner).map_or_else(of_import, |index| self.legends[index as usize].get())
    }

    pub fn write(self) {
        self.pack.write();
    }
}

/// Turns numbers back into symbols, and stand-ins into nodes and positions.
struct Restoring<'a> {
    memory: &'a Memory<'a>,
    numbering: &'a Numbering,
    latest: Option<(u32, &'a Legend)>,
}

impl<'a> Restoring<'a> {
    fn legend(&mut self, stand_in: Node) -> &'a Legend {
        if let Some((_, legend)) = self.latest.filter(|latest| latest.0 == stand_in.module) {
            return legend;
        }
        let legend = self.memory.legend(self.symbol(SymbolId::from_u32(stand_in.module)));
        self.latest.insert((stand_in.module, legend.expect("each body that was inlined has been read"))).1
    }
}

impl Renaming for Restoring<'_> {
    fn symbol(&mut self, number: SymbolId) -> SymbolId {
        self.numbering.meaning(number).expect("equal answers number equally many symbols")
    }

    fn node(&mut self, node: Node) -> Node {
        self.legend(node).nodes[node.index as usize]
    }

    fn position(&mut self, position: Position) -> Position {
        self.legend(position.scope).positions[position.scope.index as usize]
    }
}
