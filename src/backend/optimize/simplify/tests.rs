use super::evaluate::evaluate;
use super::{max_value, possible_bits};
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Builder, FloatRules, Op, Type, Value};
use crate::isa::abi::{FloatMode, SgprInput};

fn input(b: &mut Builder, number: u8) -> Value {
    b.emit(Op::Sgpr(SgprInput::PushConstant(number)), Type::B32, &[])
}

/// Computes every value of a straight-line function.
fn run(b: &Builder, inputs: [u32; 2]) -> Vec<u64> {
    let mut results: Vec<u64> = Vec::new();
    for value in b.values() {
        let mut bits = [0; 3];
        (bits.iter_mut().zip(b.args(value))).for_each(|(to, arg)| *to = results[arg.index()]);
        results.push(match b[value].op {
            Op::Const(bits) => bits,
            Op::Sgpr(SgprInput::PushConstant(number)) => inputs[usize::from(number)].into(),
            Op::Alu(alu) => apply(alu, b[b.args(value)[0]].ty, b[value].ty, bits),
            op => panic!("unexpected {op:?}"),
        });
    }
    results
}

fn apply(alu: Alu, source: Type, ty: Type, bits: [u64; 3]) -> u64 {
    match alu {
        Select => bits[if bits[0] != 0 { 1 } else { 2 }],
        _ => evaluate(alu, source, ty, bits, FloatMode::default()).unwrap(),
    }
}

#[test]
fn integer_and_boolean_rules_keep_the_value_and_its_bound() {
    const EDGES: [u32; 14] =
        [0, 1, 2, 3, 4, 8, 16, 31, 32, 255, 0xffff, 0x7fff_ffff, 0x8000_0000, u32::MAX];
    const BINARY: [Alu; 17] = [
        IAdd, ISub, IMul, IMin, IMax, UMin, UMax, And, Or, Xor, Shl, UShr, IShr, IEq, ILt, ULt,
        UMulHigh,
    ];
    let mut state = 1u64;
    let mut pick = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    for _ in 0..20_000 {
        let inputs = [0, 1].map(|_| EDGES[pick(14)].wrapping_add(pick(3) as u32).wrapping_sub(1));
        let mut b = Builder::new(FloatRules::default(), 32);
        let mut integers = vec![(input(&mut b, 0), inputs[0].into())];
        integers.push((input(&mut b, 1), inputs[1].into()));
        let mut booleans = vec![(b.bool(true), 1), (b.bool(false), 0)];
        for _ in 0..10 {
            let mut integer = |b: &mut Builder| match (pick(3), EDGES[pick(14)]) {
                (0, constant) => (b.u32(constant), u64::from(constant)),
                _ => integers[integers.len() - 1 - pick(integers.len().min(3))],
            };
            let [x, y, z] = [0; 3].map(|_| integer(&mut b));
            let [p, q, r] = [0; 3].map(|_| booleans[pick(booleans.len())]);
            let (alu, args) = match pick(12) {
                0 => (Select, vec![p, x, y]),
                1 => (Select, vec![p, q, r]),
                2 => (Not, vec![[p, x][pick(2)]]),
                3 => ([And, Or, Xor][pick(3)], vec![p, q]),
                4 => ([UBitField, IBitField][pick(2)], vec![x, y, z]),
                _ => (BINARY[pick(17)], vec![x, y]),
            };
            let (values, mut bits): (Vec<Value>, Vec<u64>) = args.into_iter().unzip();
            bits.resize(3, 0);
            let value = b.alu(alu, &values);
            let expected = apply(alu, b[values[0]].ty, b[value].ty, bits.try_into().unwrap());
            assert_eq!(run(&b, inputs)[value.index()], expected, "{alu:?} of {values:?}: {:?}", *b);
            assert!(max_value(&b, value) >= expected, "the bound of {value:?} in {:?}", *b);
            assert_eq!(expected & !possible_bits(&b, value), 0, "bits of {value:?} in {:?}", *b);
            if b[value].ty == Type::Bool { &mut booleans } else { &mut integers }
                .push((value, expected));
        }
    }
}

#[test]
fn exact_arithmetic_is_left_as_written() {
    for exact in [false, true] {
        let mut b = Builder::new(FloatRules::default(), 8);
        b.exact = exact;
        let (x, zero) = (input(&mut b, 0), b.u32(0));
        assert_eq!(b.alu(FMul, &[x, zero]) == zero, !exact);
        assert_eq!(b.alu(FAdd, &[x, zero]) == x, !exact);
    }
}

#[test]
fn terms_cancel_unless_they_are_exact() {
    for exact in [false, true] {
        let mut b = Builder::new(FloatRules::default(), 8);
        b.exact = exact;
        let (x, y) = (input(&mut b, 0), input(&mut b, 1));
        let negative = b.alu(FNeg, &[x]);
        let difference = b.alu(FAdd, &[y, negative]);
        assert_eq!(b.alu(FAdd, &[x, difference]) == y, !exact);
    }
}

#[test]
fn folding_flushes_and_rounds_as_the_hardware_does() {
    let fold = |alu, x: f32, y: f32| {
        apply(alu, Type::B32, Type::B32, [x.to_bits().into(), y.to_bits().into(), 0])
    };
    assert_eq!(fold(FMul, 1e-30, 1e-10), 0);
    assert_eq!(fold(FToU, -3.0, 0.0), 0);
    assert_eq!(fold(FSaturate, f32::NAN, 0.0), 0);
    assert_eq!(fold(PackHalfTowardZero, 1.9999, 1e9), 0x7bff_3fff);
}
