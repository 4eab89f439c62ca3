//! The graph along which each bank's values flow.

use super::{Bank, Block, BlockId, Instr, Opcode, Operand, Program, Pseudo};

impl Bank {
    /// The banks whose values cross blocks, in the order of `bank as usize`.
    pub const ALLOCATED: [Bank; 2] = [Bank::Sgpr, Bank::Vgpr];
}

impl Instr {
    pub fn is_phi_of(&self, bank: Bank) -> bool {
        let phi = if bank == Bank::Vgpr { Pseudo::Phi } else { Pseudo::LinearPhi };
        self.opcode == Opcode::Pseudo(phi)
    }

    /// Whether it only moves values, reading all before it writes any.
    pub fn is_parallel_copy(&self) -> bool {
        matches!(self.opcode, Opcode::Pseudo(Pseudo::Copy | Pseudo::Collect | Pseudo::Split))
    }
}

impl Block {
    pub fn preds(&self, bank: Bank) -> &[BlockId] {
        if bank == Bank::Vgpr { &self.logical_preds } else { &self.linear_preds }
    }

    pub fn succs(&self, bank: Bank) -> &[BlockId] {
        if bank == Bank::Vgpr { &self.logical_succs } else { &self.linear_succs }
    }

    pub fn only_jumps(&self) -> bool {
        matches!(self.instrs[..], [Instr { opcode: Opcode::Pseudo(Pseudo::Jump), .. }])
    }

    pub fn phi_count(&self) -> usize {
        self.instrs.iter().take_while(|instr| instr.is_phi()).count()
    }

    pub fn phis(&self, bank: Bank) -> impl Iterator<Item = &Instr> {
        self.instrs.iter().take_while(|instr| instr.is_phi()).filter(move |phi| phi.is_phi_of(bank))
    }

    /// Which operand of this block's phis comes from `pred`.
    pub fn edge_from(&self, pred: usize, bank: Bank) -> usize {
        self.preds(bank).iter().position(|block| block.index() == pred).expect("a predecessor")
    }
}

impl Program {
    /// The last block of the loop that begins with `block`, if one does.
    pub fn latch_of(&self, block: usize) -> Option<usize> {
        self.blocks[block].linear_preds.iter().map(|pred| pred.index()).find(|&pred| pred >= block)
    }

    /// Visits the phis that `block` feeds, each with the operand that it reads at the block's end.
    pub fn for_each_fed_phi(&self, block: usize, mut visit: impl FnMut(&Instr, &Operand)) {
        for bank in Bank::ALLOCATED {
            for successor in self.blocks[block].succs(bank) {
                let successor = &self.blocks[successor.index()];
                if successor.instrs.first().is_some_and(Instr::is_phi) {
                    let edge = successor.edge_from(block, bank);
                    successor.phis(bank).for_each(|phi| visit(phi, &phi.operands[edge]));
                }
            }
        }
    }
}
