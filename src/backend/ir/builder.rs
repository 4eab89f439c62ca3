//! Builds a function, folding and numbering values on the way.

use smallvec::SmallVec;

use super::carry::Carrier;
use super::numbering::{self, Numbering};
use super::variables::{Variable, Variables};
use super::{
    Alu, Break, Effect, FloatRules, Function, If, Inst, Loop, Node, Op, Type, Value, padded,
};
use crate::backend::optimize::{simplify, simplify_arithmetic};

pub struct Builder {
    function: Function,
    pub floats: FloatRules,
    /// Whether new arithmetic must be computed as written.
    pub exact: bool,
    nodes: Vec<Node>,
    open: Vec<OpenRegion>,
    scopes: Scopes,
    numbering: Numbering,
    variables: Variables,
    carrier: Carrier,
    /// The conditions whose value is known here, innermost last.
    assumed: Vec<Value>,
    known: Vec<Option<bool>>,
    /// Each variable starts as this one, so it is asked for over and over.
    last_undef: Option<Value>,
}

struct OpenRegion {
    /// Where its nodes, and the conditions that hold in it, begin.
    first_node: usize,
    first_assumption: usize,
    outer_scope: u32,
    kind: RegionKind,
}

enum RegionKind {
    Then(Value),
    /// With the first arm's nodes and scope.
    Else(Value, Vec<Node>, u32),
    Loop(Option<bool>),
}

/// An if that has just ended, for [`Builder::merge`].
#[derive(Clone, Copy)]
pub struct EndedIf {
    condition: Value,
    node: usize,
}

/// Which region defines each value, and which regions have not ended.
pub(super) struct Scopes {
    of_value: Vec<u32>,
    is_open: Vec<bool>,
    pub current: u32,
}

impl Scopes {
    #[inline]
    pub fn is_visible(&self, value: Value) -> bool {
        self.is_open[self.of_value[value.index()] as usize]
    }

    pub fn of(&self, value: Value) -> u32 {
        self.of_value[value.index()]
    }

    pub fn is_open(&self, scope: u32) -> bool {
        self.is_open[scope as usize]
    }

    pub fn new_phi(&mut self, function: &mut Function, ty: Type, scope: u32) -> Value {
        self.of_value.push(scope);
        function.push(Op::Phi, ty, false, &[])
    }
}

/// The function so far can be inspected as a finished one.
impl std::ops::Deref for Builder {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.function
    }
}

impl Builder {
    pub fn new(floats: FloatRules, expected_values: usize) -> Self {
        let mut of_value = Vec::new();
        let mut function = Function::default();
        of_value.reserve(expected_values);
        function.insts.reserve(expected_values);
        Self {
            function,
            floats,
            exact: false,
            nodes: Vec::with_capacity(expected_values),
            open: Vec::new(),
            scopes: Scopes { of_value, is_open: vec![true], current: 0 },
            numbering: Numbering::new(expected_values),
            variables: Variables::default(),
            carrier: Carrier::new(),
            assumed: Vec::new(),
            known: Vec::new(),
            last_undef: None,
        }
    }

    pub fn finish(mut self) -> Function {
        debug_assert!(self.open.is_empty());
        self.function.body = self.nodes;
        self.function.uses.take();
        self.function
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.number(Op::Const(bits & ty.mask()), ty, &[])
    }

    pub fn u32(&mut self, value: u32) -> Value {
        self.constant(Type::B32, value.into())
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = match ty {
            Type::B16 => half::f16::from_f64(value).to_bits().into(),
            Type::B32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        self.constant(ty, bits)
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        let known = self.last_undef.filter(|&undef| self[undef].ty == ty);
        let undef = known.unwrap_or_else(|| self.number(Op::Undef, ty, &[]));
        *self.last_undef.insert(undef)
    }

    /// Any arithmetic but a conversion, which needs [`Self::convert`].
    #[inline]
    pub fn alu(&mut self, alu: Alu, args: &[Value]) -> Value {
        let ty = match alu {
            Alu::Select => self[args[1]].ty,
            Alu::FExponent | Alu::Pack => Type::B32,
            _ if alu.is_comparison() => Type::Bool,
            _ => self[args[0]].ty,
        };
        self.arithmetic(alu, ty, args)
    }

    /// Arithmetic whose second argument is a 32-bit constant.
    pub fn alu_with(&mut self, alu: Alu, value: Value, constant: u32) -> Value {
        let constant = self.u32(constant);
        self.alu(alu, &[value, constant])
    }

    pub fn convert(&mut self, alu: Alu, ty: Type, value: Value) -> Value {
        self.arithmetic(alu, ty, &[value])
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.alu(Alu::Not, &[value])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.alu(Alu::Select, &[condition, if_true, if_false])
    }

    pub fn bit_field(&mut self, value: Value, offset: u32, count: u32) -> Value {
        let args = [value, self.u32(offset), self.u32(count)];
        self.alu(Alu::UBitField, &args)
    }

    pub fn tuple(&mut self, parts: &[Value]) -> Value {
        if let [only] = parts {
            return *only;
        }
        let dwords = parts.iter().map(|&part| self[part].ty.dwords()).sum();
        self.emit(Op::Tuple, Type::of_dwords(dwords), parts)
    }

    /// One dword of a value that is one dword or more.
    pub fn extract(&mut self, tuple: Value, dword: u32) -> Value {
        if self[tuple].ty == Type::B32 {
            return tuple;
        }
        self.emit(Op::Extract(dword as u8), Type::B32, &[tuple])
    }

    /// Gives the value of an instruction, which need not be a new one.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Op::Alu(alu) = op {
            return self.arithmetic(alu, ty, args);
        }
        let resolved: SmallVec<[Value; 4]>;
        // What is known about the active lanes says nothing about their neighbours.
        let args = if !self.assumed.is_empty()
            && args.iter().any(|&arg| self.may_resolve(arg))
            && op.effect() != Effect::Quad
            && op != Op::Shuffle
        {
            resolved = args.iter().map(|&arg| self.resolve(arg)).collect();
            &resolved
        } else {
            args
        };
        simplify(self, op, ty, args).unwrap_or_else(|| self.emit_as_is(op, ty, args))
    }

    pub(super) fn arithmetic(&mut self, alu: Alu, ty: Type, given: &[Value]) -> Value {
        let mut args = padded(given);
        let count = given.len().min(3);
        if !self.assumed.is_empty() {
            for arg in &mut args[..count] {
                if self.may_resolve(*arg) {
                    *arg = self.resolve(*arg);
                }
            }
        }
        if alu.is_commutative() && self.rank(args[0]) > self.rank(args[1]) {
            args.swap(0, 1);
        }
        if let Some(simpler) = simplify_arithmetic(self, alu, ty, &args[..count]) {
            return simpler;
        }
        let (op, exact) = (Op::Alu(alu), self.exact);
        self.number_arithmetic(alu, Inst { op, ty, exact, arg_count: count as u8, args })
    }

    /// For arithmetic to which no rule applies.
    #[inline(always)]
    pub(super) fn number_arithmetic(&mut self, alu: Alu, inst: Inst) -> Value {
        let (insts, [x, y, z]) = (&mut self.function.insts, inst.args);
        let new = Value(insts.len() as u32);
        let is_same = |found: Value| {
            let found = &insts[found.index()];
            matches!(found.op, Op::Alu(other) if other == alu)
                && (found.args[0], found.args[1], found.args[2]) == (x, y, z)
                && found.ty == inst.ty
        };
        let hash = numbering::hash_arithmetic(alu, inst.args);
        if let Some(found) = self.numbering.find_or_enter(hash, new, is_same) {
            if self.scopes.is_visible(*found) {
                insts[found.index()].exact |= inst.exact;
                return *found;
            }
            *found = new;
        }
        insts.push(inst);
        self.scopes.of_value.push(self.scopes.current);
        self.nodes.push(Node::Inst(new));
        new
    }

    /// Commutative arguments are sorted by this, so that a constant comes second.
    #[inline]
    fn rank(&self, value: Value) -> u32 {
        u32::from(self.as_const(value).is_some()) << 31 | value.0
    }

    /// Numbers the value, but does not simplify it.
    fn emit_as_is(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match op.effect() {
            Effect::Pure | Effect::Quad => self.number(op, ty, args),
            _ => self.append(op, ty, args),
        }
    }

    /// Inlined, so that it is specialized for constants.
    #[inline(always)]
    fn number(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let (function, new) = (&self.function, Value(self.value_count() as u32));
        let found = self.numbering.find_or_enter(
            numbering::hash(op, args),
            new,
            #[inline(always)]
            |found| function.is_same(found, op, ty, args),
        );
        if let Some(found) = found {
            if self.scopes.is_visible(*found) {
                return *found;
            }
            *found = new;
        }
        self.append(op, ty, args)
    }

    #[inline(always)]
    fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.function.push(op, ty, false, args);
        if matches!(op, Op::Const(_) | Op::Undef) {
            self.scopes.of_value.push(0);
        } else {
            self.scopes.of_value.push(self.scopes.current);
            self.nodes.push(Node::Inst(value));
        }
        value
    }

    /// Whether `value` may be used here.
    pub fn is_visible(&self, value: Value) -> bool {
        self.scopes.is_visible(value)
    }

    /// The number of the region that is being built.
    pub fn scope(&self) -> u32 {
        self.scopes.current
    }

    pub fn is_in_scope(&self, scope: u32) -> bool {
        self.scopes.is_open(scope)
    }

    /// Makes a value of a region that has ended visible here, by giving the ifs and loops around
    /// it phis. It is undefined in the lanes that did not compute it.
    #[inline]
    pub fn carry_out(&mut self, value: Value) -> Value {
        if self.is_visible(value) { value } else { self.carry(value) }
    }

    #[cold]
    fn carry(&mut self, value: Value) -> Value {
        let undef = self.undef(self[value].ty);
        self.carrier.carry(value, undef, &mut self.nodes, &mut self.function, &mut self.scopes)
    }

    /// The condition's value, if it is constant or decided by the control flow that leads here.
    pub fn as_bool(&self, condition: Value) -> Option<bool> {
        match self[condition].op {
            Op::Const(bits) => Some(bits != 0),
            Op::Alu(Alu::Not) => self.as_bool(self.args(condition)[0]).map(|known| !known),
            _ => self.known.get(condition.index()).copied().flatten(),
        }
    }

    #[inline]
    fn may_resolve(&self, value: Value) -> bool {
        matches!(self[value].ty, Type::Bool) || matches!(self[value].op, Op::Alu(Alu::Select))
    }

    fn resolve(&mut self, value: Value) -> Value {
        if self[value].ty == Type::Bool {
            return self.as_bool(value).map_or(value, |known| self.bool(known));
        }
        match self.as_alu(value, Alu::Select) {
            Some(&[condition, if_true, if_false]) => match self.as_bool(condition) {
                Some(known) => self.resolve(if known { if_true } else { if_false }),
                None => value,
            },
            _ => value,
        }
    }

    fn assume(&mut self, condition: Value, holds: bool) {
        if self.as_bool(condition).is_some() {
            return;
        }
        match (self[condition].op, self.args(condition), holds) {
            (Op::Alu(Alu::Not), &[inner], _) => return self.assume(inner, !holds),
            (Op::Alu(Alu::And), &[a, b], true) | (Op::Alu(Alu::Or), &[a, b], false) => {
                self.assume(a, holds);
                self.assume(b, holds);
            }
            _ => {}
        }
        if self.known.len() <= condition.index() {
            self.known.resize(self.value_count(), None);
        }
        self.known[condition.index()] = Some(holds);
        self.assumed.push(condition);
    }

    fn forget_since(&mut self, first_assumption: usize) {
        for condition in self.assumed.drain(first_assumption..) {
            self.known[condition.index()] = None;
        }
    }

    /// A variable that is undefined until it is set. The builder makes the phis that it needs.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let undef = self.undef(ty);
        self.variables.declare(undef, 0, true)
    }

    /// A cheaper variable, which must be released before the current region ends.
    pub fn local_variable(&mut self, ty: Type) -> Variable {
        let undef = self.undef(ty);
        self.variables.declare(undef, self.loop_depth(), true)
    }

    /// A variable that has held `initial` since before the open loops, but for the outermost
    /// `loops` of them. Unless it is `carried`, each of their iterations begins with that value.
    pub fn variable_since(&mut self, initial: Value, loops: u32, carried: bool) -> Variable {
        self.variables.declare(initial, loops, carried)
    }

    pub fn loop_depth(&self) -> u32 {
        self.variables.loop_depth()
    }

    #[inline]
    pub fn get(&mut self, variable: Variable) -> Value {
        self.variables.get(variable, &mut self.function, &mut self.scopes)
    }

    #[inline]
    pub fn set(&mut self, variable: Variable, value: Value) {
        debug_assert!(self.is_visible(value));
        self.variables.set(variable, value, &mut self.function, &mut self.scopes);
    }

    /// The variable will not be used again, so it needs no more phis.
    pub fn release(&mut self, variable: Variable) {
        self.variables.release(variable);
    }

    /// The number of ifs and loops that have begun and not ended.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    fn open_region(&mut self, kind: RegionKind) {
        self.open.push(OpenRegion {
            first_node: self.nodes.len(),
            first_assumption: self.assumed.len(),
            outer_scope: self.scopes.current,
            kind,
        });
        self.carrier.begin_scope(self.scopes.current);
        self.scopes.current = self.scopes.is_open.len() as u32;
        self.scopes.is_open.push(true);
    }

    fn close_region(&mut self) -> (RegionKind, Vec<Node>) {
        let region = self.open.pop().expect("an open region");
        self.scopes.is_open[self.scopes.current as usize] = false;
        self.scopes.current = region.outer_scope;
        self.forget_since(region.first_assumption);
        (region.kind, self.nodes.split_off(region.first_node))
    }

    /// Both arms are kept even if the condition is known: ask [`Self::as_bool`] first.
    pub fn begin_if(&mut self, condition: Value) {
        self.open_region(RegionKind::Then(condition));
        self.variables.begin_if();
        self.assume(condition, true);
    }

    pub fn begin_else(&mut self) {
        let scope = self.scopes.current;
        let (RegionKind::Then(condition), then) = self.close_region() else {
            unreachable!("an else follows an if");
        };
        self.open_region(RegionKind::Else(condition, then, scope));
        self.variables.begin_else();
        self.assume(condition, false);
    }

    /// The else arm may be left out.
    pub fn end_if(&mut self) -> EndedIf {
        if matches!(self.open.last(), Some(OpenRegion { kind: RegionKind::Then(_), .. })) {
            self.begin_else();
        }
        let else_scope = self.scopes.current;
        let (RegionKind::Else(condition, then, then_scope), otherwise) = self.close_region() else {
            unreachable!("an if is open");
        };
        let ended = EndedIf { condition, node: self.nodes.len() };
        self.place_scope(then_scope, 0);
        self.place_scope(else_scope, 1);
        let merges = self.variables.end_if();
        let is_empty = then.is_empty() && otherwise.is_empty();
        let mut branch = If { condition, arms: [then, otherwise], phis: Vec::new() };
        let mut selects = SmallVec::<[_; 4]>::new();
        for (variable, sources) in merges {
            let ty = self[sources[0]].ty;
            let is_free = ty == Type::Bool || sources.iter().any(|&source| self.is_undef(source));
            if sources.iter().all(|&source| self.is_visible(source))
                && (is_empty || is_free || sources[0] == sources[1])
            {
                selects.push((variable, sources));
            } else {
                let result = self.scopes.new_phi(&mut self.function, ty, self.scopes.current);
                branch.phis.push(super::Phi { result, sources });
                self.set(variable, result);
            }
        }
        if !is_empty {
            self.nodes.push(Node::If(Box::new(branch)));
        }
        for (variable, [if_true, if_false]) in selects {
            let value = match (self.is_undef(if_true), self.is_undef(if_false)) {
                (true, _) => if_false,
                (_, true) => if_true,
                _ if if_true == if_false => if_true,
                _ => self.select(condition, if_true, if_false),
            };
            self.set(variable, value);
        }
        ended
    }

    /// The value that each lane has from its arm of the if, without a variable.
    pub fn merge(&mut self, ended: EndedIf, sources: [Value; 2]) -> Value {
        if sources.iter().all(|&source| self.is_visible(source)) {
            return self.select(ended.condition, sources[0], sources[1]);
        }
        let ty = self[sources[0]].ty;
        let result = self.scopes.new_phi(&mut self.function, ty, self.scopes.current);
        let Node::If(branch) = &mut self.nodes[ended.node] else {
            unreachable!("an if that defines a value is kept");
        };
        branch.phis.push(super::Phi { result, sources });
        result
    }

    /// Notes that the next node is the if or the loop that the scope belongs to.
    fn place_scope(&mut self, scope: u32, arm: usize) {
        let first_node = self.open.last().map_or(0, |region| region.first_node);
        self.carrier.place(scope, arm, first_node, self.nodes.len());
    }

    pub fn begin_loop(&mut self) {
        self.begin_loop_with(None);
    }

    pub fn begin_loop_with(&mut self, unroll: Option<bool>) {
        self.open_region(RegionKind::Loop(unroll));
        self.variables.begin_loop(self.scopes.current);
    }

    /// Only directly in a loop's body, not inside an if.
    pub fn break_if(&mut self, condition: Value) {
        debug_assert!(matches!(
            self.open.last(),
            Some(OpenRegion { kind: RegionKind::Loop(_), .. })
        ));
        let condition = self.resolve(condition);
        if self.as_bool(condition) == Some(false) {
            return;
        }
        let before = self.assumed.len();
        self.assume(condition, true);
        let mut values = self.variables.values_in_loop();
        values.iter_mut().for_each(|value| *value = self.resolve(*value));
        self.forget_since(before);
        self.carrier.note_break(self.scopes.current, self.value_count());
        self.nodes.push(Node::Break(Box::new(Break { condition, values })));
        self.assume(condition, false);
    }

    pub fn end_loop(&mut self) {
        let mut next = self.variables.values_in_loop();
        next.iter_mut().for_each(|value| *value = self.resolve(*value));
        let scope = self.scopes.current;
        let (RegionKind::Loop(unroll), body) = self.close_region() else {
            unreachable!("a loop is open");
        };
        self.place_scope(scope, 0);
        let mut repeat = Loop { phis: Vec::new(), body, exits: Vec::new(), unroll };
        let results =
            self.variables.end_loop(&mut repeat, &next, &mut self.function, &mut self.scopes);
        self.nodes.push(Node::Loop(Box::new(repeat)));
        for (variable, value) in results {
            self.set(variable, value);
        }
    }
}
