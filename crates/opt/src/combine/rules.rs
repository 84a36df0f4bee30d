//! Which rules are tried on which opcode, in order. The first that applies wins, and the node's replacement starts over.

use graver_ir::Op::{self, *};
use graver_ir::{Props, Value};

use super::Phase;
use super::engine::{Combiner, Node};
use super::{accesses::*, assumptions::*, bytes::*, fast_math::*, floats::*, intrinsics::*, rotates::*, vectors::*};
use super::{addresses::*, arithmetic::*, bitwise::*, casts::*, compares::*, conditions::*, demand::*, division::*};
use super::{fields::*, fold::*, hints::*, identities::*, phis::*, selects::*, shifts::*};

/// A replacement, and the name of the rule that found it.
type Found = Option<(Value, &'static str)>;

macro_rules! tables {
    ($($(#[$doc:meta])* fn $table:ident { $($ops:pat $(if $guard:ident)? => [$($rule:ident),* $(,)?],)* })*) => {
        $($(#[$doc])*
        #[inline]
        fn $table(c: &mut Combiner, n: &Node) -> Found {
            match n.op {
                $($ops $(if $guard(c, n))? => {$(
                    if let Some(replacement) = $rule(c, n) {
                        return Some((replacement, concat!("combine/", stringify!($rule))));
                    }
                )*})*
            }
            None
        })*

        /// The name of every rule of the combiner, as [`crate::RewriteLimit::last`] gives it. Some appear twice.
        pub const COMBINER_RULES: &[&str] = &[$($($(concat!("combine/", stringify!($rule)),)*)*)*];
    };
}

/// False for most of the instructions that have no rule.
#[inline]
pub(super) fn may_apply_to(op: Op) -> bool {
    !matches!(op, Load | Call | Invoke | Jump | Switch | Return | LifetimeStart | LifetimeEnd)
}

/// Whether rules can see no further into either operand, as holds for most comparisons.
#[inline]
fn has_plain_operands(c: &Combiner, n: &Node) -> bool {
    matches!(c.op(n.a), Load | Param | Call | Phi) && matches!(c.op(n.b), Const | Load | Param | Call | Phi)
}

#[inline]
fn has_constant_index(c: &Combiner, n: &Node) -> bool {
    c.op(n.b) == Const
}

#[inline]
pub(super) fn apply(c: &mut Combiner, n: &Node) -> Found {
    if c.phase == Phase::Legal && (n.ty.is_vector() || c.ty(n.a).is_vector()) {
        // A target may know a vector type or constant only inside certain patterns.
        return None;
    }
    let has_constant = c.op(n.a).is_constant() || c.op(n.a) == Op::Opaque || c.f.is_undef_or_poison(n.b);
    let has_constant = has_constant || c.op(n.b) == Op::ConstVector;
    if has_constant && let Some(found) = on_constants(c, n) {
        return Some(found);
    }
    if c.phase == Phase::Legal {
        return legal(c, n);
    }
    let found = if !n.op.has(Props::FLOAT) {
        canonical(c, n)
    } else if c.has_default_environment() {
        floating(c, n)
    } else {
        return None;
    };
    if found.is_none() && c.phase == Phase::Final { expansions(c, n) } else { found }
}

tables! {
    /// Tried first, where the left operand is a constant or the right one undefined, if only in some lanes.
    fn on_constants {
        _ => [undefined_operand, constant_operands, constant_to_the_right, complete_splat],
    }

    fn canonical {
        Add => [
            neutral_operand, boolean_arithmetic, merge_constants, cancel_inverse, double, add_negation,
            add_to_difference, with_own_complement, cancel_common_term, arithmetic_of_masks, add_multiples,
            factor_product, gather_constants, offset_boolean, add_across_extension, shifts_to_rotation, gather_bytes,
            through_select, through_phi,
        ],
        Sub => [
            neutral_operand, same_operands, boolean_arithmetic, subtract_constant, cancel_inverse, add_negation,
            subtract_from_constant, push_negation, cancel_common_term, leave_negation, difference_of_offsets,
            arithmetic_of_masks, add_multiples, factor_product, pointer_difference, through_select,
        ],
        Mul => [
            neutral_operand, absorbing_operand, boolean_arithmetic, merge_constants, undo_exact_division,
            merge_factors, multiply_by_power_of_two, simplify_factors, distribute_over_offset, gather_constants,
            multiply_by_boolean, through_select, through_phi,
        ],
        UDiv | URem => [
            divide_by_unit, fixed_point, same_operands, divide_product, divide_by_power_of_two, merge_divisions,
            small_quotient, narrow_division, through_select,
        ],
        SDiv => [
            divide_by_unit, fixed_point, same_operands, divide_product, divide_non_negatives,
            divide_exactly_by_power_of_two, merge_divisions, through_select,
        ],
        SRem => [divide_by_unit, fixed_point, same_operands, divide_product, divide_non_negatives, merge_divisions],
        And => [
            neutral_operand, absorbing_operand, same_operands, merge_constants, absorb_repeated, with_own_complement,
            all_bits_known, redundant_mask, drop_unseen_bits, unpack_field, mask_before_setting, join_predicates,
            join_ranges, join_bit_tests, join_zero_tests, join_bounds_check, function_of_two, de_morgan, factor_mask,
            hoist_common_move, gather_constants, mask_extended_boolean, through_select, through_phi,
        ],
        Or => [
            neutral_operand, absorbing_operand, same_operands, merge_constants, absorb_repeated, with_own_complement,
            all_bits_known, redundant_mask, drop_unseen_bits, join_predicates, join_ranges, join_bit_tests,
            join_zero_tests, join_bounds_check, function_of_two, de_morgan, factor_mask, join_masks,
            gather_bytes, shifts_to_rotation, hoist_common_move, gather_constants, through_select, through_phi,
        ],
        Xor => [
            neutral_operand, same_operands, merge_constants, cancel_inverse, with_own_complement, push_complement,
            invert_extended_boolean, function_of_two, de_morgan, factor_mask, hoist_common_move, gather_constants,
            shifts_to_rotation, disjoint_xor, through_select, through_phi,
        ],
        Shl => [
            neutral_operand, fixed_point, shift_too_far, merge_shifts, all_bits_known, undo_lossless_shift,
            shift_pair_to_mask, merge_factors, shift_constant_first, drop_unseen_bits, shift_through_mask,
            distribute_over_offset, through_select, through_phi,
        ],
        LShr => [
            neutral_operand, fixed_point, shift_too_far, merge_shifts, all_bits_known, undo_lossless_shift,
            shift_pair_to_mask, shift_constant_first, drop_unseen_bits, unpack_field, shift_through_mask,
            merge_shifts_across_truncation, through_select,
        ],
        AShr => [
            neutral_operand, fixed_point, shift_too_far, merge_shifts, shift_of_sign, shift_of_non_negative,
            undo_lossless_shift, shift_pair_to_extension, shift_constant_first, drop_unseen_bits, shift_through_mask,
            through_select,
        ],
        ICmp if has_plain_operands => [
            compare_with_itself, assumed_condition, compare_booleans, compare_known, plainest_predicate, through_phi,
        ],
        ICmp => [
            compare_with_itself, assumed_condition, compare_booleans, compare_extensions, compare_known, plainest_predicate,
            compare_offset, invert_equality, compare_with_zero, compare_difference, cancel_across_comparison,
            absorb_unit_step, compare_truncation, compare_quotient, compare_product, mask_test_to_range,
            test_bits_in_place, test_remainder, demand_sign, compare_ordering, compare_extremum, compare_magnitude,
            compare_through_casts, compare_offsets, compare_symbols, through_select, compare_selection, through_phi,
        ],
        Trunc => [
            merge_resizes, all_bits_known, truncate_to_test, truncate_to_sign, unpack_field, narrow_arithmetic,
            narrow_saturated_difference, drop_unseen_bits, through_select, through_phi,
        ],
        ZExt => [
            merge_resizes, undo_truncation, extension_to_mask, extend_bit_test, widen_odd_arithmetic, through_select,
            through_phi,
        ],
        SExt => [merge_resizes, undo_truncation, extend_non_negative, extend_bit_test, through_select, through_phi],
        PtrToInt => [cancel_casts, offset_of_integer],
        IntToPtr => [cancel_casts],
        Bitcast => [cancel_casts, load_as_cast],
        SMin | SMax | UMin | UMax => [same_operands, merge_constants, absorb_repeated, extremum_known, through_select],
        Abs => [simplify_magnitude],
        Ctlz | Cttz => [count_non_zero],
        Bswap | BitReverse => [reverse_twice],
        Fshl | Fshr => [funnel_by_constant, demand_amount],
        UAddSat | SAddSat | USubSat | SSubSat => [neutral_operand, needless_overflow_check],
        UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => [
            needless_overflow_check, borrow_to_comparison,
        ],
        UMulHigh | SMulHigh => [absorbing_operand],
        PtrMask => [neutral_operand],
        Store => [store_source],
        MaskedLoad | MaskedStore | Gather | Scatter => [uniform_mask, select_under_mask],
        ExtractElement => [extract_from_origin],
        InsertElement => [overwrite_lane, gather_lanes],
        Shuffle => [gather_lanes, unused_shuffle_operand, cancel_permutations],
        ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceSMin | ReduceSMax | ReduceUMin | ReduceUMax => [
            reduce_in_any_order,
        ],
        PtrAdd if has_constant_index => [neutral_operand, merge_offsets],
        PtrAdd => [neutral_operand, merge_offsets, empty_elements, absorb_factor, cancel_scale, split_index],
        Select => [
            select_one_arm, select_booleans, select_on_complement, join_predicates, join_ranges, join_bit_tests,
            join_bounds_check, unshield_condition, select_on_equality, select_extremum, select_magnitude,
            select_saturation, select_on_bit, select_neighbours, select_within_select, select_step, select_term,
            select_implied_bit, select_sign_of_term, select_clamp, hoist_common_operation,
        ],
        Phi => [single_valued_phi, sink_common_cast, narrow_boolean_phi],
        Branch => [branch_on_complement],
        Freeze => [needless_freeze, push_freeze],
        IsConstant => [answer_is_constant],
        ObjectSize => [answer_object_size],
        Assume => [use_assumption],
        _ => [],
    }

    /// For functions that leave the floating-point environment as it is by default.
    fn floating {
        FAdd => [neutral_float, add_float_negation, merge_float_constants, factor_float],
        FSub => [vanishing_float, subtraction_to_addition, factor_float],
        FMul => [neutral_float, vanishing_float, cancel_signs, merge_float_constants, merge_library_calls, through_select],
        FDiv => [
            neutral_float, cancel_signs, multiply_by_reciprocal, merge_library_calls, divide_by_library_call,
            merge_float_divisions,
        ],
        FNeg => [push_float_negation],
        Fma | FMulAdd => [unfuse_product],
        FAbs | CopySign => [overwrite_sign],
        Floor | Ceil | RoundToZero | Round | RoundEven | Rint | NearbyInt => [round_whole_number],
        Pow => [small_power, expand_power, cheaper_power],
        PowInt => [small_power, expand_power],
        Exp | Exp2 | Exp10 | Log | Log2 | Log10 => [undo_exponential],
        Sqrt => [root_of_square],
        Cos | Cosh => [even_function],
        FCmp => [compare_for_nan, compare_float_sources],
        FpExt | FpToSi | FpToUi => [merge_conversions, through_select],
        FpTrunc => [merge_conversions, narrow_float_arithmetic, narrow_library_call, through_select],
        SiToFp | UiToFp => [convert_narrower_integer, through_select],
        _ => [],
    }

    /// What the last run before legalization adds. No canonical rule undoes these.
    fn expansions {
        UDiv => [reveal_divisor, exact_division_by_constant, unsigned_division_by_constant],
        SDiv => [reveal_divisor, exact_division_by_constant, signed_division_by_constant],
        URem | SRem => [reveal_divisor, remainder_by_constant],
        ICmp => [test_for_one_bit],
        Shl => [shift_mask, narrow_lanes],
        Add | Sub | Mul | LShr | AShr | And | Or | Xor | SMin | SMax | UMin | UMax | Abs => [narrow_lanes],
        FMul => [double_float],
        FDiv => [share_reciprocal],
        Sin | Cos => [join_sine_and_cosine],
        Trunc => [narrow_average, narrow_saturation, narrow_high_product, narrow_load],
        Store => [merge_stores],
        _ => [],
    }

    /// Each of these makes nothing, or only an operation that it found, on the same type, or an integer cast.
    fn legal {
        Add => [neutral_operand, merge_constants, cancel_inverse],
        Sub => [neutral_operand, same_operands, cancel_inverse],
        Mul => [neutral_operand, absorbing_operand],
        UMulHigh | SMulHigh => [absorbing_operand],
        And | Or => [
            neutral_operand, absorbing_operand, same_operands, merge_constants, all_bits_known, redundant_mask,
        ],
        Xor => [neutral_operand, same_operands, merge_constants, cancel_inverse],
        Shl | LShr | AShr => [neutral_operand, fixed_point, merge_shifts, all_bits_known],
        ICmp => [compare_with_itself, compare_known],
        Trunc => [merge_resizes],
        ZExt | SExt => [merge_resizes, undo_truncation],
        PtrToInt | IntToPtr => [cancel_casts],
        PtrAdd => [neutral_operand, merge_offsets],
        Select => [select_one_arm],
        Phi => [single_valued_phi],
        Branch => [branch_on_complement],
        _ => [],
    }
}
