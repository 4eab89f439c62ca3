//! Values that cross lanes, indexed registers, and divergent control flow.

use super::bench::{Bench, noise};

fn bench(wave_size: u32) -> Bench {
    let mut bench = Bench::compute(wave_size);
    bench.abi.wave_size = wave_size;
    bench.fill(noise);
    bench
}

fn value(lane: u32) -> u32 {
    noise(lane, 0)
}

fn old(lane: u32) -> u32 {
    noise(lane, 1)
}

#[test]
pub fn dpp_reads_the_lane_that_its_control_names() {
    let dpp = |control: u32, rows: u32, banks: u32, zero: bool| {
        format!(
            "%r = call i32 @llvm.amdgcn.update.dpp(i32 %i1, i32 %i0, i32 {control}, i32 {rows}, i32 {banks}, i1 {zero})"
        )
    };
    let folded = "%moved = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %i0, i32 177, i32 15, i32 15, i1 true)
        %r = sub i32 %i1, %moved";
    bench(64).check_lanes(
        "",
        &[
            (&dpp(0b00_01_11_10, 15, 15, false), &|lane| {
                value(lane & !3 | [2, 3, 1, 0][lane as usize % 4])
            }),
            (&dpp(0x103, 15, 15, false), &|lane| {
                if lane % 16 < 13 { value(lane + 3) } else { old(lane) }
            }),
            (&dpp(0x112, 15, 15, true), &|lane| if lane % 16 >= 2 { value(lane - 2) } else { 0 }),
            (&dpp(0x121, 15, 15, false), &|lane| value(lane & !15 | ((lane + 15) % 16))),
            (&dpp(0x140, 15, 15, false), &|lane| value(lane / 16 * 16 + 15 - lane % 16)),
            (&dpp(0x141, 15, 15, false), &|lane| value(lane / 8 * 8 + 7 - lane % 8)),
            (&dpp(0x155, 15, 15, false), &|lane| value(lane / 16 * 16 + 5)),
            (&dpp(0x168, 2, 1, false), &|lane| {
                if (16..20).contains(&lane) { value(lane ^ 8) } else { old(lane) }
            }),
            (folded, &|lane| old(lane).wrapping_sub(value(lane ^ 1))),
        ],
    );
}

#[test]
pub fn lanes_are_read_written_and_permuted() {
    let permute = |name| {
        format!(
            "%r = call i32 @llvm.amdgcn.{name}(i32 %i1, i32 %i0, i32 u0x89abcdef, i32 u0x01234567, i1 false, i1 false)"
        )
    };
    let through_lds = |name| {
        format!(
            "%next = add i32 %lane, 5
             %address = shl i32 %next, 2
             %r = call i32 @llvm.amdgcn.ds.{name}(i32 %address, i32 %i0)"
        )
    };
    for wave_size in [32, 64] {
        bench(wave_size).check_lanes(
            "",
            &[
                ("%r = call i32 @llvm.amdgcn.readfirstlane(i32 %i0)", &|_| value(0)),
                ("%r = call i32 @llvm.amdgcn.readlane(i32 %i0, i32 21)", &|_| value(21)),
                ("%r = call i32 @llvm.amdgcn.writelane(i32 7, i32 21, i32 %i1)", &|lane| {
                    if lane == 21 { 7 } else { old(lane) }
                }),
                (&permute("permlane16"), &|lane| value(lane ^ 15)),
                (&permute("permlanex16"), &|lane| value(lane ^ 31)),
                (&through_lds("bpermute"), &|lane| value(lane & 32 | ((lane + 5) % 32))),
                (&through_lds("permute"), &|lane| value(lane & 32 | ((lane + 27) % 32))),
                ("%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %i0, i32 u0x801b)", &|lane| {
                    value(lane ^ 3)
                }),
                ("%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %i0, i32 u0x403e)", &|lane| {
                    value((lane | 1) ^ 16)
                }),
            ],
        );
    }
}

/// LLVM turns an atomic on one address into a scan over the wave, so its own use of DPP,
/// `v_permlanex16`, `v_mbcnt` and inactive lanes has to add up.
#[test]
pub fn llvms_own_scan_adds_up() {
    let body = "%odd = trunc i32 %i2 to i1
        br i1 %odd, label %add, label %end
        add: %at_sum = getelementptr i32, ptr addrspace(1) %inputs, i32 15
        %sum = atomicrmw add ptr addrspace(1) %at_sum, i32 %i0 syncscope(\"agent\") monotonic
        br label %end
        end: %r = phi i32 [0, %entry], [%sum, %add]";
    let takes_part = |lane: &u32| noise(*lane, 2) % 2 == 1;
    let expected = |lane| match takes_part(&lane) {
        true => (0..lane).filter(takes_part).map(value).fold(noise(0, 15), u32::wrapping_add),
        false => 0,
    };
    for wave_size in [32, 64] {
        bench(wave_size).check_lanes("", &[(body, &expected)]);
    }
}

#[test]
pub fn registers_are_indexed() {
    let array = "%array = load <16 x i32>, ptr addrspace(1) %in
        %index = and i32 %i0, 15
        %first = call i32 @llvm.amdgcn.readfirstlane(i32 %index)";
    let read = format!("{array}\n%r = extractelement <16 x i32> %array, i32 %first");
    let write = format!(
        "{array}
         %changed = insertelement <16 x i32> %array, i32 7, i32 %first
         %r = extractelement <16 x i32> %changed, i32 %index"
    );
    let scalar = "%constants = addrspacecast ptr addrspace(1) %inputs to ptr addrspace(4)
        %array = load <16 x i32>, ptr addrspace(4) %constants
        %word = load i32, ptr addrspace(4) %constants
        %index = and i32 %word, 15
        %r = extractelement <16 x i32> %array, i32 %index";
    let first = value(0) % 16;
    bench(64).check_lanes(
        "",
        &[
            (&read, &|lane| noise(lane, first)),
            (&write, &|lane| {
                if value(lane) % 16 == first { 7 } else { noise(lane, value(lane) % 16) }
            }),
            (scalar, &|_| noise(0, first)),
        ],
    );
}

#[test]
pub fn a_divergent_loop_runs_each_lane_to_its_own_end() {
    let collatz = "%start = add i32 %lane, 2
        br label %loop
        loop: %n = phi i32 [%start, %entry], [%next, %join]
        %steps = phi i32 [0, %entry], [%r, %join]
        %is_odd = trunc i32 %n to i1
        br i1 %is_odd, label %odd, label %even
        odd: %triple = mul i32 %n, 3
        %grown = add i32 %triple, 1
        store volatile i32 %grown, ptr addrspace(1) %out
        br label %join
        even: %half = lshr i32 %n, 1
        store volatile i32 %half, ptr addrspace(1) %at15
        br label %join
        join: %next = phi i32 [%grown, %odd], [%half, %even]
        %r = add i32 %steps, 1
        %again = icmp ne i32 %next, 1
        br i1 %again, label %loop, label %end
        end:";
    let next = |&n: &u32| Some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps =
        |lane| std::iter::successors(Some(lane + 2), next).take_while(|&n| n != 1).count() as u32;
    for wave_size in [32, 64] {
        bench(wave_size).check_lanes("", &[(collatz, &steps)]);
    }
}

#[test]
pub fn a_swap_exchanges_the_active_lanes() {
    let bench = bench(64);
    let code = "v_lshlrev_b32 v0, 6, v0
        v_mov_b32 v1, 1
        v_mov_b32 v2, 2
        s_mov_b64 exec, 1
        v_swap_b32 v1, v2
        s_mov_b64 exec, 3
        global_store_dwordx2 v0, v[1:2], s[2:3]
        s_endpgm";
    let outcome = bench.run_assembly(code).unwrap();
    let pair = |lane| [0, 1].map(|dword| bench.output(&outcome, lane, dword).unwrap());
    assert_eq!([pair(0), pair(1)], [[2, 1], [1, 2]]);
}
