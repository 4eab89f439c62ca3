//! SSA construction for structured control flow: which variables need a phi, and of what.

use super::builder::Scopes;
use super::{Function, Loop, Node, Phi, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable(u32);

#[derive(Clone, Copy)]
struct State {
    value: Value,
    /// How many of the open loops have a header phi for it.
    loops_entered: u32,
    /// The innermost if that has saved its earlier value; 0 is none.
    saved_in: u32,
    released: bool,
    /// Whether its value passes from one iteration of a loop to the next.
    carried: bool,
}

/// A variable that an if changes.
struct Change {
    variable: Variable,
    before: Value,
    after_then: Value,
    was_saved_in: u32,
}

struct OpenIf {
    id: u32,
    /// The loops around it. A change inside a deeper loop reaches it when that loop ends.
    loops: usize,
    changes: Vec<Change>,
}

struct OpenLoop {
    scope: u32,
    /// Each variable that the loop has touched, with its header phi and its value on entry.
    touched: Vec<(Variable, Value, Value)>,
}

#[derive(Default)]
pub struct Variables {
    states: Vec<State>,
    ifs: Vec<OpenIf>,
    loops: Vec<OpenLoop>,
    if_count: u32,
}

impl Variables {
    pub fn declare(&mut self, value: Value, loops_entered: u32, carried: bool) -> Variable {
        let state = State { value, loops_entered, saved_in: 0, released: false, carried };
        self.states.push(state);
        Variable(self.states.len() as u32 - 1)
    }

    pub fn loop_depth(&self) -> u32 {
        self.loops.len() as u32
    }

    pub fn release(&mut self, variable: Variable) {
        self.states[variable.0 as usize].released = true;
    }

    /// A loop gets a header phi on first touch, since a later write may come round the back edge.
    #[inline]
    pub fn get(
        &mut self,
        variable: Variable,
        function: &mut Function,
        scopes: &mut Scopes,
    ) -> Value {
        match self.states[variable.0 as usize] {
            state if state.loops_entered as usize >= self.loops.len() => state.value,
            _ => self.enter_loops(variable, function, scopes),
        }
    }

    fn enter_loops(
        &mut self,
        variable: Variable,
        function: &mut Function,
        scopes: &mut Scopes,
    ) -> Value {
        let state = &mut self.states[variable.0 as usize];
        for open in self.loops.iter_mut().skip(state.loops_entered as usize) {
            let phi = match state.carried {
                true => scopes.new_phi(function, function[state.value].ty, open.scope),
                false => state.value,
            };
            open.touched.push((variable, phi, state.value));
            state.value = phi;
            state.loops_entered += 1;
        }
        state.value
    }

    pub fn set(
        &mut self,
        variable: Variable,
        value: Value,
        function: &mut Function,
        scopes: &mut Scopes,
    ) {
        let before = self.get(variable, function, scopes);
        let state = &mut self.states[variable.0 as usize];
        if let Some(open) = self.ifs.last_mut()
            && open.loops == self.loops.len()
            && state.saved_in != open.id
        {
            let was_saved_in = state.saved_in;
            state.saved_in = open.id;
            open.changes.push(Change { variable, before, after_then: before, was_saved_in });
        }
        state.value = value;
    }

    pub fn begin_if(&mut self) {
        self.if_count += 1;
        self.ifs.push(OpenIf { id: self.if_count, loops: self.loops.len(), changes: Vec::new() });
    }

    pub fn begin_else(&mut self) {
        for change in &mut self.ifs.last_mut().expect("an open if").changes {
            let state = &mut self.states[change.variable.0 as usize];
            change.after_then = std::mem::replace(&mut state.value, change.before);
        }
    }

    /// Undoes the if's changes, and gives each changed variable's value from each arm.
    pub fn end_if(&mut self) -> Vec<(Variable, [Value; 2])> {
        let changes = self.ifs.pop().expect("an open if").changes;
        let merges = changes.into_iter().filter_map(|change| {
            let state = &mut self.states[change.variable.0 as usize];
            state.saved_in = change.was_saved_in;
            let after_else = std::mem::replace(&mut state.value, change.before);
            (!state.released).then_some((change.variable, [change.after_then, after_else]))
        });
        merges.collect()
    }

    pub fn begin_loop(&mut self, scope: u32) {
        self.loops.push(OpenLoop { scope, touched: Vec::new() });
    }

    /// The values of the variables that the innermost loop has touched so far.
    pub fn values_in_loop(&self) -> Vec<Value> {
        let touched = &self.loops.last().expect("an open loop").touched;
        touched.iter().map(|(variable, ..)| self.states[variable.0 as usize].value).collect()
    }

    /// Fills in the loop's phis, and turns what its breaks noted into the values of its exits.
    /// Gives the variables that it changed, to be set after it.
    pub fn end_loop(
        &mut self,
        repeat: &mut Loop,
        next: &[Value],
        function: &mut Function,
        scopes: &mut Scopes,
    ) -> Vec<(Variable, Value)> {
        let touched = self.loops.pop().expect("an open loop").touched;
        let mut breaks: Vec<_> = (repeat.body.iter_mut())
            .filter_map(|node| match node {
                Node::Break(leave) => Some((std::mem::take(&mut leave.values), &mut leave.values)),
                _ => None,
            })
            .collect();
        let mut results = Vec::new();
        for (index, &(variable, phi, on_entry)) in touched.iter().enumerate() {
            let state = &mut self.states[variable.0 as usize];
            if state.carried {
                repeat.phis.push(Phi { result: phi, sources: [on_entry, next[index]] });
            }
            state.value = on_entry;
            state.loops_entered -= 1;
            let unchanged = if next[index] == phi { on_entry } else { phi };
            let at = |noted: &[Value]| noted.get(index).copied().filter(|&value| value != phi);
            let mut values = breaks.iter().map(|(noted, _)| at(noted).unwrap_or(unchanged));
            let Some(first) = values.next().filter(|_| !state.released) else { continue };
            if scopes.is_visible(first) && values.all(|value| value == first) {
                if first != on_entry {
                    results.push((variable, first));
                }
                continue;
            }
            let exit = scopes.new_phi(function, function[phi].ty, scopes.current);
            repeat.exits.push(exit);
            results.push((variable, exit));
            for (noted, values) in &mut breaks {
                values.push(at(noted).unwrap_or(unchanged));
            }
        }
        results
    }
}
