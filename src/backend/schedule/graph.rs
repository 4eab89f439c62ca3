//! One block's instructions as a graph: what each waits for, and which values it reads and makes.

use std::ops::{Add, AddAssign, Neg, Range, Sub, SubAssign};

use crate::backend::liveness::{Demand, Liveness, is_written};
use crate::backend::mir::{Constraint, Instr, Opcode, Order, Program, Pseudo, Source, Temp};
use crate::isa::{Class, Format, Op, Reg};

/// An index into the nodes or the values of a graph.
pub type Id = u32;
pub const NONE: Id = Id::MAX;

/// Registers, or a change in them. Narrow, since the queue adds to long runs of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    pub sgprs: i16,
    pub vgprs: i16,
}

impl Pressure {
    pub fn of(demand: Demand) -> Pressure {
        Pressure { sgprs: demand.sgprs as i16, vgprs: demand.vgprs as i16 }
    }

    pub fn max(self, other: Pressure) -> Pressure {
        Pressure { sgprs: self.sgprs.max(other.sgprs), vgprs: self.vgprs.max(other.vgprs) }
    }
}

impl Add for Pressure {
    type Output = Pressure;

    fn add(self, other: Pressure) -> Pressure {
        Pressure {
            sgprs: self.sgprs.wrapping_add(other.sgprs),
            vgprs: self.vgprs.wrapping_add(other.vgprs),
        }
    }
}

impl Neg for Pressure {
    type Output = Pressure;

    fn neg(self) -> Pressure {
        Pressure { sgprs: self.sgprs.wrapping_neg(), vgprs: self.vgprs.wrapping_neg() }
    }
}

impl Sub for Pressure {
    type Output = Pressure;

    fn sub(self, other: Pressure) -> Pressure {
        self + -other
    }
}

impl AddAssign for Pressure {
    fn add_assign(&mut self, other: Pressure) {
        *self = *self + other;
    }
}

impl SubAssign for Pressure {
    fn sub_assign(&mut self, other: Pressure) {
        *self = *self - other;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Joins or cuts tuples, with luck without any code.
    Rename,
    Compute,
    ScalarLoad,
    SharedLoad,
    VectorLoad,
    /// Stores and exports.
    Write,
    Fence,
}

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    /// The cycles that it takes to issue, and from its start to its result.
    pub issue: u8,
    pub latency: u16,
    /// Its results that are used, and the registers that it needs only while it runs.
    pub made: Pressure,
    pub scratch: Pressure,
    /// The last of the nodes whose results it reads.
    pub last_producer: Id,
    reads: Range<u32>,
    results: Range<Id>,
    /// The nodes that it must follow without reading their results.
    follows: Range<u32>,
}

#[derive(Clone, Copy)]
pub struct Value {
    pub size: Pressure,
    pub producer: Id,
    pub is_live_out: bool,
    /// Indexes `Graph::reads`.
    last_read: Id,
}

#[derive(Clone, Copy)]
pub struct Read {
    pub value: Id,
    pub producer: Id,
    node: Id,
    /// The value's read before this one.
    previous: Id,
}

/// The latest builds in which a temporary was live at the block's end, was read by a phi, and was
/// given `value`.
#[derive(Clone, Copy, Default)]
struct Seen {
    live_out: u32,
    feeds_phi: u32,
    numbered: u32,
    value: Id,
    size: Pressure,
}

/// The last write to a kind of memory, and the reads since.
#[derive(Default)]
struct Memory {
    writer: Option<Id>,
    readers: Vec<Id>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    pub live_out: Pressure,
    pub has_loads: bool,
    reads: Vec<Read>,
    follows: Vec<Id>,
    /// By temporary.
    seen: Vec<Seen>,
    builds: u32,
    /// Who has read the latest value in `scc`, and who has overwritten it since.
    scc_readers: Vec<Id>,
    scc_clobbers: Vec<Id>,
    /// Shared memory, scratch memory, and all else.
    memories: [Memory; 3],
}

impl Graph {
    pub fn new(program: &Program) -> Graph {
        let unseen = |&class| Seen { size: Pressure::of(Demand::of(class)), ..Seen::default() };
        Graph { seen: program.classes.iter().map(unseen).collect(), ..Graph::default() }
    }

    #[inline]
    pub fn node(&self, node: Id) -> &Node {
        &self.nodes[node as usize]
    }

    /// Each value once.
    #[inline]
    pub fn reads(&self, node: Id) -> &[Read] {
        let Range { start, end } = self.node(node).reads;
        &self.reads[start as usize..end as usize]
    }

    /// Those that are used.
    #[inline]
    pub fn results(&self, node: Id) -> Range<Id> {
        self.node(node).results.clone()
    }

    #[inline]
    pub fn follows(&self, node: Id) -> &[Id] {
        let Range { start, end } = self.node(node).follows;
        &self.follows[start as usize..end as usize]
    }

    #[inline]
    pub fn producers(&self, node: Id) -> impl Iterator<Item = Id> {
        self.reads(node).iter().map(|read| read.producer).filter(|&producer| producer != NONE)
    }

    #[inline]
    pub fn preds(&self, node: Id) -> impl Iterator<Item = Id> {
        self.producers(node).chain(self.follows(node).iter().copied())
    }

    /// Last first.
    #[inline]
    pub fn readers(&self, value: Id) -> impl Iterator<Item = Id> {
        let last = self.reads.get(self.values[value as usize].last_read as usize);
        std::iter::successors(last, |read| self.reads.get(read.previous as usize))
            .map(|read| read.node)
    }

    pub fn build(&mut self, program: &Program, liveness: &Liveness, block: usize) {
        self.values.clear();
        self.nodes.clear();
        self.reads.clear();
        self.follows.clear();
        self.scc_readers.clear();
        self.scc_clobbers.clear();
        for memory in &mut self.memories {
            memory.writer = None;
            memory.readers.clear();
        }

        self.builds += 1;
        let (seen, build, mut live_out) = (&mut self.seen[..], self.builds, Pressure::default());
        liveness.for_each_live_out(program, block, |temp| {
            let seen = &mut seen[temp.index()];
            if std::mem::replace(&mut seen.live_out, build) != build {
                live_out += seen.size;
            }
        });
        program.for_each_fed_phi(block, |_, operand| {
            operand.temp().into_iter().for_each(|temp| seen[temp.index()].feeds_phi = build);
        });
        (self.live_out, self.has_loads) = (live_out, false);
        let block = &program.blocks[block];
        self.nodes.reserve(block.instrs.len());
        self.values.reserve(block.instrs.len());
        self.reads.reserve(2 * block.instrs.len());
        block.instrs[block.phi_count()..].iter().for_each(|instr| self.add(program, instr));
    }

    #[inline(always)]
    fn add_value(&mut self, temp: Temp, producer: Id) {
        let seen = &mut self.seen[temp.index()];
        (seen.numbered, seen.value) = (self.builds, self.values.len() as Id);
        let is_live_out = seen.live_out == self.builds;
        self.values.push(Value { size: seen.size, producer, is_live_out, last_read: NONE });
    }

    fn add(&mut self, program: &Program, instr: &Instr) {
        let node = self.nodes.len() as Id;
        let (first_read, first_follow) = (self.reads.len() as u32, self.follows.len() as u32);
        let first_result = self.values.len() as Id;
        let (mut made, mut scratch) = (Pressure::default(), Pressure::default());
        let mut inherits = matches!(instr.opcode, Opcode::Pseudo(Pseudo::Collect | Pseudo::Split));
        let (mut writes_scc, mut last_producer, mut sets_exec) = (None, NONE, false);
        for def in &instr.defs[..] {
            let Seen { size, feeds_phi, .. } = self.seen[def.temp.index()];
            if size == Pressure::default() {
                writes_scc = Some(!def.dead);
            }
            if !def.dead {
                self.add_value(def.temp, node);
                made += size;
                inherits |=
                    feeds_phi == self.builds || matches!(def.constraint, Constraint::Tied(_));
            } else if is_written(instr, def) {
                scratch += size;
            }
            sets_exec |=
                def.constraint == Constraint::Fixed && def.place.reg().0 & !1 == Reg::EXEC.0;
        }
        let results = first_result..self.values.len() as Id;
        for operand in &instr.operands[..] {
            let Some(temp) = operand.temp() else { continue };
            if self.seen[temp.index()].numbered != self.builds {
                self.add_value(temp, NONE);
            }
            let value = self.seen[temp.index()].value;
            let Value { producer, last_read: previous, size, .. } = self.values[value as usize];
            if previous != NONE && previous >= first_read {
                continue;
            }
            // Taking over a dying operand's registers saves a copy only while it is the last to read.
            if inherits && operand.kill {
                let mut earlier = previous;
                while let Some(read) = self.reads.get(earlier as usize) {
                    self.follows.push(read.node);
                    earlier = read.previous;
                }
            }
            if size == Pressure::default() {
                self.scc_readers.push(node);
            }
            self.values[value as usize].last_read = self.reads.len() as Id;
            self.reads.push(Read { value, producer, node, previous });
            // `NONE` counts as -1.
            last_producer = (last_producer as i32).max(producer as i32) as Id;
        }
        if let Some(is_used) = writes_scc {
            self.order_scc(node, is_used);
        }
        let (kind, issue, latency) = match sets_exec || is_fence(instr) {
            true => (Kind::Fence, 1, 2),
            false => timing(instr, program.wave_size),
        };
        if matches!(instr.order, Order::Read | Order::Write) {
            self.order_memory(node, instr);
        }
        self.has_loads |= matches!(kind, Kind::ScalarLoad | Kind::SharedLoad | Kind::VectorLoad);
        let (reads, follows) =
            (first_read..self.reads.len() as u32, first_follow..self.follows.len() as u32);
        self.nodes.push(Node {
            kind,
            issue,
            latency,
            made,
            scratch,
            last_producer,
            reads,
            results,
            follows,
        });
    }

    /// Nothing writes `scc` between a value and its readers, but unused writes may pass each other.
    fn order_scc(&mut self, node: Id, is_used: bool) {
        self.follows.extend(self.scc_readers.iter().filter(|&&reader| reader != node));
        if is_used {
            self.follows.append(&mut self.scc_clobbers);
            self.scc_readers.clear();
        } else {
            self.scc_clobbers.push(node);
        }
    }

    fn order_memory(&mut self, node: Id, instr: &Instr) {
        let memory = &mut self.memories[match instr.machine_op().map(Op::format) {
            Some(Format::Ds) => 0,
            Some(Format::Scratch) => 1,
            _ => 2,
        }];
        self.follows.extend(memory.writer);
        if instr.order == Order::Write {
            self.follows.append(&mut memory.readers);
            memory.writer = Some(node);
        } else {
            memory.readers.push(node);
        }
    }
}

fn is_fence(instr: &Instr) -> bool {
    instr.order == Order::Fence
        || match instr.opcode {
            Opcode::Machine(op) => op.writes_exec() || op.format() == Format::Sopp,
            Opcode::Pseudo(
                Pseudo::ArrayRead(_) | Pseudo::ArrayWrite(_) | Pseudo::ConstantDataAddress,
            ) => false,
            Opcode::Pseudo(_) => !instr.is_parallel_copy(),
        }
}

/// As in the cycle model. Vector instructions issue twice in a wave of 64 lanes.
fn timing(instr: &Instr, wave_size: u32) -> (Kind, u8, u16) {
    let passes = (wave_size / 32) as u8;
    let vector = |kind, busy: u8, latency: u16| {
        (kind, passes * busy, u16::from((passes - 1) * busy) + latency)
    };
    let class = match instr.opcode {
        Opcode::Machine(op) => op.class(),
        Opcode::Pseudo(Pseudo::Collect | Pseudo::Split) => return (Kind::Rename, 0, 0),
        Opcode::Pseudo(_) => Class::Valu,
    };
    let returns = instr.defs.len() > 2 * usize::from(instr.masked);
    match class {
        Class::Valu => vector(Kind::Compute, 1, 5),
        Class::Valu64 => vector(Kind::Compute, 2, 6),
        Class::QuarterRate => vector(Kind::Compute, 4, 8),
        Class::Transcendental => (Kind::Compute, 4 * passes - 3, 6 + 4 * u16::from(passes)),
        Class::Double | Class::DoubleTranscendental => vector(Kind::Compute, 16, 22),
        Class::Salu | Class::Branch | Class::Wait => (Kind::Compute, 1, 2),
        Class::ScalarMemory => {
            let is_indexed = instr.machine_op().is_some_and(Op::has_buffer_base)
                && instr
                    .operands
                    .get(1)
                    .is_some_and(|offset| matches!(offset.source, Source::Temp(_)));
            (Kind::ScalarLoad, 1, if is_indexed { 200 } else { 30 })
        }
        Class::Lds if returns => vector(Kind::SharedLoad, 1, 20),
        Class::VectorMemory if returns => vector(Kind::VectorLoad, 1, 320),
        Class::Lds | Class::VectorMemory | Class::Export => vector(Kind::Write, 1, 0),
    }
}
