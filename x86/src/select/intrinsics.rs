//! Intrinsics that are one instruction. A 256-bit one is listed only if it does the same to each half.

use super::operands::Input;
use super::{Selector, size_of, wide_size_of};
use crate::operation::*;
use crate::registers::xmm;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::Values;
use thinweld_ir::{Function, Opcode, Type, Value};

/// A constant that follows the register operands is the immediate.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Unary,
    /// The result has the size of an integer register.
    ToInteger,
    /// Changes only the lowest lane of its operand.
    LowLane,
    Binary,
    /// Its operands may change places.
    Symmetric,
    /// The third operand is in `xmm0`.
    Ternary,
    Tests(Condition),
    Checksum,
    Vex,
    /// The VEX field is the second operand, and not the first.
    VexReversed,
    /// Like `Vex`, and 64-bit lanes set the size bit.
    VexSized,
    Fused,
}

use Shape::*;

/// Names without `x86.`, then the prefix, map and opcode as one number.
#[rustfmt::skip]
const INTRINSICS: &[(&str, u32, Shape)] = &[
    ("sse.min.ps avx.min.ps.256", 0x00_01_5d, Binary), ("sse.max.ps avx.max.ps.256", 0x00_01_5f, Binary),
    ("sse2.min.pd avx.min.pd.256", 0x66_01_5d, Binary), ("sse2.max.pd avx.max.pd.256", 0x66_01_5f, Binary),
    ("sse.min.ss", 0xf3_01_5d, Binary), ("sse.max.ss", 0xf3_01_5f, Binary),
    ("sse2.min.sd", 0xf2_01_5d, Binary), ("sse2.max.sd", 0xf2_01_5f, Binary),
    ("sse.rcp.ps avx.rcp.ps.256", 0x00_01_53, Unary), ("sse.rsqrt.ps avx.rsqrt.ps.256", 0x00_01_52, Unary),
    ("sse.rcp.ss", 0xf3_01_53, LowLane), ("sse.rsqrt.ss", 0xf3_01_52, LowLane),
    ("sse.cmp.ps avx.cmp.ps.256", 0x00_01_c2, Vex), ("sse2.cmp.pd avx.cmp.pd.256", 0x66_01_c2, Vex),
    ("sse.cmp.ss", 0xf3_01_c2, Vex), ("sse2.cmp.sd", 0xf2_01_c2, Vex),
    ("sse.cvtss2si sse.cvtss2si64", 0xf3_01_2d, ToInteger), ("sse.cvttss2si sse.cvttss2si64", 0xf3_01_2c, ToInteger),
    ("sse2.cvtsd2si sse2.cvtsd2si64", 0xf2_01_2d, ToInteger), ("sse2.cvttsd2si sse2.cvttsd2si64", 0xf2_01_2c, ToInteger),
    ("sse2.cvtps2dq avx.cvt.ps2dq.256", 0x66_01_5b, Unary), ("sse2.cvttps2dq avx.cvtt.ps2dq.256", 0xf3_01_5b, Unary),
    ("sse2.cvtpd2dq", 0xf2_01_e6, Unary), ("sse2.cvttpd2dq", 0x66_01_e6, Unary),
    ("sse2.cvtpd2ps", 0x66_01_5a, Unary), ("sse2.cvtsd2ss", 0xf2_01_5a, Binary),
    ("sse2.pavg.b avx2.pavg.b", 0x66_01_e0, Symmetric), ("sse2.pavg.w avx2.pavg.w", 0x66_01_e3, Symmetric),
    ("sse2.pmulh.w avx2.pmulh.w", 0x66_01_e5, Symmetric), ("sse2.pmulhu.w avx2.pmulhu.w", 0x66_01_e4, Symmetric),
    ("sse2.pmadd.wd avx2.pmadd.wd", 0x66_01_f5, Symmetric), ("sse2.psad.bw avx2.psad.bw", 0x66_01_f6, Symmetric),
    ("sse2.packsswb.128 avx2.packsswb", 0x66_01_63, Binary), ("sse2.packssdw.128 avx2.packssdw", 0x66_01_6b, Binary),
    ("sse2.packuswb.128 avx2.packuswb", 0x66_01_67, Binary), ("sse41.packusdw avx2.packusdw", 0x66_02_2b, Binary),
    ("sse2.psll.w avx2.psll.w", 0x66_01_f1, Binary), ("sse2.psll.d avx2.psll.d", 0x66_01_f2, Binary),
    ("sse2.psll.q avx2.psll.q", 0x66_01_f3, Binary), ("sse2.psrl.w avx2.psrl.w", 0x66_01_d1, Binary),
    ("sse2.psrl.d avx2.psrl.d", 0x66_01_d2, Binary), ("sse2.psrl.q avx2.psrl.q", 0x66_01_d3, Binary),
    ("sse2.psra.w avx2.psra.w", 0x66_01_e1, Binary), ("sse2.psra.d avx2.psra.d", 0x66_01_e2, Binary),
    ("sse3.addsub.ps avx.addsub.ps.256", 0xf2_01_d0, Binary), ("sse3.addsub.pd avx.addsub.pd.256", 0x66_01_d0, Binary),
    ("sse3.hadd.ps avx.hadd.ps.256", 0xf2_01_7c, Binary), ("sse3.hadd.pd avx.hadd.pd.256", 0x66_01_7c, Binary),
    ("sse3.hsub.ps avx.hsub.ps.256", 0xf2_01_7d, Binary), ("sse3.hsub.pd avx.hsub.pd.256", 0x66_01_7d, Binary),
    ("ssse3.pshuf.b.128 avx2.pshuf.b", 0x66_02_00, Binary), ("ssse3.pmadd.ub.sw.128 avx2.pmadd.ub.sw", 0x66_02_04, Binary),
    ("ssse3.phadd.w.128 avx2.phadd.w", 0x66_02_01, Binary), ("ssse3.phadd.d.128 avx2.phadd.d", 0x66_02_02, Binary),
    ("ssse3.phadd.sw.128 avx2.phadd.sw", 0x66_02_03, Binary), ("ssse3.phsub.w.128 avx2.phsub.w", 0x66_02_05, Binary),
    ("ssse3.phsub.d.128 avx2.phsub.d", 0x66_02_06, Binary), ("ssse3.phsub.sw.128 avx2.phsub.sw", 0x66_02_07, Binary),
    ("ssse3.psign.b.128 avx2.psign.b", 0x66_02_08, Binary), ("ssse3.psign.w.128 avx2.psign.w", 0x66_02_09, Binary),
    ("ssse3.psign.d.128 avx2.psign.d", 0x66_02_0a, Binary), ("ssse3.pmul.hr.sw.128 avx2.pmul.hr.sw", 0x66_02_0b, Symmetric),
    ("sse41.pblendvb avx2.pblendvb", 0x66_02_10, Ternary), ("sse41.blendvps avx.blendv.ps.256", 0x66_02_14, Ternary),
    ("sse41.blendvpd avx.blendv.pd.256", 0x66_02_15, Ternary), ("sse41.phminposuw", 0x66_02_41, Unary),
    ("sse41.ptestz", 0x66_02_17, Tests(Condition::EQUAL)), ("sse41.ptestc", 0x66_02_17, Tests(Condition::BELOW)),
    ("sse41.ptestnzc", 0x66_02_17, Tests(Condition::ABOVE)),
    ("sse41.round.ps avx.round.ps.256", 0x66_03_08, Unary), ("sse41.round.pd avx.round.pd.256", 0x66_03_09, Unary),
    ("sse41.round.ss", 0x66_03_0a, Binary), ("sse41.round.sd", 0x66_03_0b, Binary),
    ("sse41.insertps", 0x66_03_21, Binary), ("sse41.mpsadbw", 0x66_03_42, Binary),
    ("sse41.dpps avx.dp.ps.256", 0x66_03_40, Binary), ("sse41.dppd", 0x66_03_41, Binary),
    ("sse42.crc32.32.8 sse42.crc32.32.16 sse42.crc32.32.32 sse42.crc32.64.64", 0xf2_02_f1, Checksum),
    ("pclmulqdq pclmulqdq.256", 0x66_03_44, Binary),
    ("aesni.aesenc aesni.aesenc.256", 0x66_02_dc, Binary), ("aesni.aesenclast aesni.aesenclast.256", 0x66_02_dd, Binary),
    ("aesni.aesdec aesni.aesdec.256", 0x66_02_de, Binary), ("aesni.aesdeclast aesni.aesdeclast.256", 0x66_02_df, Binary),
    ("aesni.aesimc", 0x66_02_db, Unary), ("aesni.aeskeygenassist", 0x66_03_df, Unary),
    ("vgf2p8mulb.128 vgf2p8mulb.256", 0x66_02_cf, Binary), ("vgf2p8affineqb.128 vgf2p8affineqb.256", 0x66_03_ce, Binary),
    ("vgf2p8affineinvqb.128 vgf2p8affineinvqb.256", 0x66_03_cf, Binary),
    ("sha1nexte", 0x00_02_c8, Binary), ("sha1msg1", 0x00_02_c9, Binary), ("sha1msg2", 0x00_02_ca, Binary),
    ("sha1rnds4", 0x00_03_cc, Binary), ("sha256rnds2", 0x00_02_cb, Ternary),
    ("sha256msg1", 0x00_02_cc, Binary), ("sha256msg2", 0x00_02_cd, Binary),
    ("avx.vpermilvar.ps avx.vpermilvar.ps.256", 0x66_02_0c, Vex), ("avx.vpermilvar.pd avx.vpermilvar.pd.256", 0x66_02_0d, Vex),
    ("avx2.psllv.d avx2.psllv.q avx2.psllv.d.256 avx2.psllv.q.256", 0x66_02_47, VexSized),
    ("avx2.psrlv.d avx2.psrlv.q avx2.psrlv.d.256 avx2.psrlv.q.256", 0x66_02_45, VexSized),
    ("avx2.psrav.d avx2.psrav.d.256", 0x66_02_46, Vex),
    ("avx2.vpdpbusd.128 avx2.vpdpbusd.256 avx512.vpdpbusd.128 avx512.vpdpbusd.256", 0x66_02_50, Fused),
    ("fma.vfmaddsub.ps fma.vfmaddsub.pd fma.vfmaddsub.ps.256 fma.vfmaddsub.pd.256", 0x66_02_a6, Fused),
    ("bmi.pdep.32 bmi.pdep.64", 0xf2_02_f5, VexSized), ("bmi.pext.32 bmi.pext.64", 0xf3_02_f5, VexSized),
    ("bmi.bzhi.32 bmi.bzhi.64", 0x00_02_f5, VexReversed), ("bmi.bextr.32 bmi.bextr.64", 0x00_02_f7, VexReversed),
];

fn find(function: &Function, value: Value) -> Option<(Encoding, Shape)> {
    let name = function.intrinsic_name(value).strip_prefix("x86.")?;
    let &(_, code, shape) = INTRINSICS.iter().find(|entry| entry.0.split(' ').any(|other| other == name))?;
    Some((Encoding::new((code >> 16) as u8, (code >> 8) as u8, code as u8), shape))
}

pub fn supports(function: &Function, value: Value) -> bool {
    find(function, value).is_some()
}

impl Selector<'_, '_> {
    pub(super) fn intrinsic(&mut self, value: Value) {
        let Some((encoding, mut shape)) = find(self.function, value) else { return };
        let (ty, [first, second, third]) = (self.function[value].ty, self.function[value].slots);
        let last = if shape == Unary { second } else { third };
        let immediate = self.function.as_constant(last).map_or(Immediate::NONE, |bits| Immediate::byte(bits as u8));
        // The first eight comparisons need no AVX.
        if encoding.opcode == 0xc2 && immediate.value < 8 {
            shape = Binary;
        }
        let (result, sized) = (self.out.register(value), encoding.sized(wide_size_of(ty.element())));
        match shape {
            Unary | ToInteger => {
                let source = self.source(first, true);
                let operation =
                    Operation::new(Form::Plain, if shape == Unary { encoding } else { sized }).with(immediate);
                self.emit(operation, &[Role::Define.of(result)], &source);
            }
            Symmetric => self.combine(encoding, true, result, first, second),
            LowLane | Binary | Checksum => {
                let size = size_of(self.function[second].ty);
                let checksum = Encoding {
                    opcode: encoding.opcode - u8::from(size == 1),
                    has_byte_source: size == 1,
                    ..encoding.sized(if size == 1 { 4 } else { size })
                };
                // `insertps` means something else by its immediate when the source is memory.
                let left = self.register(first);
                let right = match shape {
                    Binary
                        if encoding.opcode != 0x21
                            && encoding.has_vex_form()
                            && self.function[second].ty.is_vector() =>
                    {
                        self.source(second, true)
                    }
                    _ => Input::in_register(if shape == LowLane { left } else { self.register(second) }),
                };
                self.binary((if shape == Checksum { checksum } else { encoding }, immediate), result, left, &right);
            }
            Ternary => self.with_implied_operand(encoding, result, [first, second, third]),
            Tests(_) => {
                let byte = self.out.temporary(Type::I8);
                self.test_vectors(value).into_iter().for_each(|condition| self.set(condition, byte));
                self.unary(Encoding::load(Type::I8), result, &Input::anywhere(byte));
            }
            Vex | VexSized | VexReversed => {
                let (named, other) = if shape == VexReversed { (second, first) } else { (first, second) };
                let (named, source) = (self.register(named), self.source(other, true));
                let operation = Operation::new(Form::Vex, if shape == Vex { encoding } else { sized }).with(immediate);
                self.emit(operation, &[Role::Define.of(result), Role::Use.of(named)], &source);
            }
            Fused => self.fused(sized, value, [first, second, third]),
        }
    }

    /// If the value says how two vectors overlap: sets the flags, and gives the condition under which it is one.
    pub(super) fn test_vectors(&mut self, value: Value) -> Option<Condition> {
        let [first, second, _] = Some(&self.function[value]).filter(|test| test.opcode == Opcode::Intrinsic)?.slots;
        let (encoding, Tests(condition)) = find(self.function, value)? else { return None };
        let (left, source) = (self.register(first), self.source(second, self.out.use_count(value) == 1));
        self.emit(Operation::new(Form::Plain, encoding), &[Role::Use.of(left)], &source);
        Some(condition)
    }

    /// An instruction whose third operand is in `xmm0`, unless it is a blend that has a VEX form.
    pub(super) fn with_implied_operand(
        &mut self,
        encoding: Encoding,
        result: Register,
        [first, second, third]: [Value; 3],
    ) {
        let (left, source) = (self.register(first), self.source(second, encoding.has_vex_form()));
        if self.prefers_vex(encoding, result) {
            let leading = [Role::Define.of(result), Role::Use.of(left), Role::Use.of(self.register(third))];
            let code = if encoding.opcode == 0x10 { 0x4c } else { encoding.opcode + 0x36 };
            return self.emit(Operation::new(Form::VexBlend, Encoding::packed(3, code)), &leading, &source);
        }
        let implied = self.argument(third);
        self.out.copy(&[(xmm(0), implied)]);
        let leading = [Role::DefineEarly.of(result), Role::Tied.of(left)];
        self.emit_implying(Operation::new(Form::TwoAddress, encoding), &leading, &source, &[Role::Use.of(xmm(0))], 0);
    }

    /// Overwrites the addend if that is needed no more, and else a factor.
    pub(super) fn multiply_add(&mut self, value: Value) {
        let (function, ty) = (self.function, self.function[value].ty);
        let negated = function[value].slots.map(|operand| function[operand].opcode == Opcode::FloatNegate);
        let [mut left, mut right, sum] = [0, 1, 2].map(|index| {
            let operand = function[value].slots[index];
            if negated[index] { function[operand].slots[0] } else { operand }
        });
        let is_spent = |operand: Value| self.out.use_count(operand) == 1 && self.out.is_local(operand);
        if self.is_foldable(left) || is_spent(right) && !self.is_foldable(right) {
            (left, right) = (right, left);
        }
        let (order, operands) = match is_spent(sum) && !self.is_foldable(sum) || function[sum].opcode == Opcode::Phi {
            true => (0xb8, [sum, left, right]),
            false if self.is_foldable(right) => (0x98, [left, sum, right]),
            false => (0xa8, [left, right, sum]),
        };
        let code =
            order + u8::from(!ty.is_vector()) + 2 * u8::from(negated[2]) + 4 * u8::from(negated[0] != negated[1]);
        self.fused(Encoding::packed(2, code).sized(size_of(ty.element())), value, operands);
    }

    /// A VEX instruction that also reads its destination.
    fn fused(&mut self, encoding: Encoding, value: Value, [first, second, third]: [Value; 3]) {
        let leading = [
            Role::DefineEarly.of(self.out.register(value)),
            Role::Tied.of(self.register(first)),
            Role::Use.of(self.register(second)),
        ];
        let source = self.source(third, true);
        self.emit(Operation::new(Form::VexTied, encoding), &leading, &source);
    }
}
