; Each construct that graver reads, in a form that LLVM 22 accepts too.
source_filename = "syntax"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
module asm ".globl marker"
module asm "marker:"

%pair = type { i8, %"inner type" }
%"inner type" = type <{ i16, [2 x i32] }>
%unknown = type opaque

$group = comdat any
$kept = comdat nodeduplicate

@0 = private unnamed_addr constant [4 x i8] c"a\22\\\00"
@pair = dso_local global %pair { i8 -1, %"inner type" <{ i16 2, [2 x i32] [i32 3, i32 -4] }> }, align 32
@wide = internal global [3 x i200] [i200 -1, i200 18446744073709551616, i200 u0xFFFFFFFFFFFFFFFF0]
@least = global i64 -9223372036854775808
@floats = global { half, bfloat, float, double, x86_fp80, fp128 }
  { half 0xH3C01, bfloat 0xR3F81, float 0x7FF4000000000000, double -0.0, x86_fp80 0xK4000C90FDAA22168C235, fp128 0xL8469898CC51701B84000921FB54442D1 }
@doubles = global [2 x double] [double 1.5, double 1.0e+100]
@vectors = global { <3 x i1>, <2 x i16>, <2 x ptr> } { <3 x i1> <i1 true, i1 false, i1 true>, <2 x i16> splat (i16 7), <2 x ptr> <ptr @0, ptr null> }
@addresses = weak_odr hidden constant [3 x ptr] [ptr getelementptr inbounds (%pair, ptr @pair, i64 0, i32 1, i32 1, i64 1), ptr inttoptr (i64 8 to ptr), ptr getelementptr inbounds inrange(-8, 8) (i8, ptr @least, i64 8)], comdat($group)
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @pair to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
@labels = internal constant [1 x ptr] [ptr blockaddress(@jumps, %first)]
@kept = linkonce_odr protected global i8 undef, section "own", comdat
@tentative = common global [100 x i8] zeroinitializer
@outside = external global %unknown
@maybe = extern_weak global i32
@late = externally_initialized global i32 1
@copy = available_externally constant i32 5
@"\01odd name" = linkonce global ptr no_cfi @jumps
@local = thread_local global i32 0
@local.dynamic = internal thread_local(localdynamic) global i32 0
@local.initial = external thread_local(initialexec) global i32
@local.exec = thread_local(localexec) local_unnamed_addr global [2 x i32] zeroinitializer
@field = weak unnamed_addr alias i8, getelementptr (i8, ptr @pair, i64 1)
@other.name = hidden alias i32 (i32, i32), ptr @integers
@chosen = dso_local ifunc void (), ptr @resolver
@llvm.used = appending global [1 x ptr] [ptr @wide], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 7, ptr @start, ptr @kept }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr null }]

declare extern_weak i32 @printf(ptr noundef readonly captures(none), ...) nounwind
declare noalias nonnull align 16 dereferenceable(8) ptr @allocate(i64 range(i64 1, 9), i128 range(i128 0, -1)) allocsize(0) memory(inaccessiblemem: readwrite)
declare void @passes(ptr sret(%pair) align 4 initializes((0, 1), (2, 4)), ptr byval(%pair), ptr nest, i8 zeroext, i16 signext, [2 x i64]) memory(argmem: readwrite)
declare preserve_mostcc void @slow() cold noreturn
declare i32 @setjmp(ptr) returns_twice
declare i32 @personality(...)

define internal void @start() section ".text.startup" align 64 {
  ret void
}

define ptr @resolver() #0 {
  ret ptr @start
}

define i32 @integers(i32, i32) unnamed_addr comdat($group) {
  %3 = add nuw nsw i32 %0, %1
  %4 = sub nsw i32 %3, 1
  %5 = mul nuw i32 %4, -2147483648
  %6 = udiv exact i32 %5, %0
  %7 = sdiv i32 %6, %0
  %8 = urem i32 %7, %0
  %9 = srem i32 %8, %0
  %10 = shl nsw i32 %9, 1
  %11 = lshr exact i32 %10, 1
  %12 = ashr i32 %11, 1
  %13 = and i32 %12, undef
  %14 = or disjoint i32 %13, poison
  %15 = xor i32 %14, ptrtoint (ptr @pair to i32)
  %16 = trunc nuw i32 %15 to i7
  %17 = zext nneg i7 %16 to i129
  %18 = add i129 %17, -5
  %19 = sext i32 %15 to i64
  %20 = bitcast i64 81985529216486895 to i64
  icmp eq i32 %0, %1
  icmp ne i32 %0, %1
  icmp samesign ugt i32 %0, %1
  icmp uge i32 %0, %1
  icmp ult i32 %0, %1
  icmp ule i32 %0, %1
  icmp sgt i32 %0, %1
  icmp sge i32 %0, %1
  icmp slt i32 %0, %1
  %less = icmp sle i32 %0, %1
  %chosen = select i1 %less, i32 %0, i32 %15
  %frozen = freeze i32 %chosen
  ret i32 %frozen
}

define fastcc double @floating(double %x, float %y) {
  %a = fadd fast double %x, 1.0
  %b = fsub nnan ninf double %a, %x
  %c = fmul nsz arcp double %b, %x
  %d = fdiv contract afn double %c, %x
  %e = frem reassoc double %d, %x
  %f = fneg nsz double %e
  %g = fptrunc nnan double %f to half
  %h = fpext float %y to x86_fp80
  %i = fcmp nnan ult x86_fp80 %h, 0xKBFFF8000000000000001
  %j = fptoui float %y to i8
  %k = fptosi double %x to i128
  %l = uitofp nneg i8 %j to fp128
  %m = sitofp i128 %k to double
  %n = select nsz i1 %i, double %m, double 0x7FF8000000000001
  %o = musttail call nnan fastcc double @floating(double %n, float 0.25)
  ret double %o
}

define <4 x i32> @lanes(<4 x i32> %v, <2 x ptr> %p, ptr addrspace(1) %q) {
  %a = extractelement <4 x i32> %v, i8 1
  %b = insertelement <4 x i32> <i32 1, i32 poison, i32 3, i32 4>, i32 %a, i64 0
  %c = shufflevector <4 x i32> %b, <4 x i32> zeroinitializer, <2 x i32> <i32 7, i32 poison>
  %d = getelementptr nusw nuw %pair, <2 x ptr> %p, <2 x i32> %c, i32 1
  %e = ptrtoint <2 x ptr> %d to <2 x i64>
  %f = bitcast <2 x i64> %e to <4 x i32>
  %g = addrspacecast ptr addrspace(1) %q to ptr
  %h = inttoptr i32 %a to ptr
  %i = icmp eq <4 x i32> %f, splat (i32 -1)
  %j = select <4 x i1> %i, <4 x i32> %f, <4 x i32> <i32 1, i32 2, i32 3, i32 4>
  %k = call i32 @llvm.x86.sse.cvtss2si(<4 x float> <float 1.0, float 2.0, float 3.0, float 4.0>)
  ret <4 x i32> %j
}

define { i32, [2 x ptr] } @memory(ptr %p, i32 %n, ...) sspstrong "frame-pointer"="all" {
  %fixed = alloca %pair, i32 3, align 4294967296
  %sized = alloca i16, i32 %n
  %a = load volatile i32, ptr %p, align 1, !range !3
  %b = load ptr, ptr %p, !nonnull !4, !invariant.load !4, !tbaa !2, !noundef !4
  %c = load atomic i64, ptr %p syncscope("singlethread") acquire, align 8
  store atomic volatile i64 %c, ptr %b release, align 8
  store i64 ptrtoint (ptr @least to i64), ptr getelementptr (i32, ptr @local.exec, i64 1), !tbaa !2
  %whole = load %pair, ptr %fixed
  store %pair %whole, ptr %sized, align 2
  store %pair { i8 1, %"inner type" <{ i16 undef, [2 x i32] [i32 1, i32 2] }> }, ptr %p
  %part = extractvalue %pair %whole, 1, 1, 0
  %d = getelementptr inbounds [4 x %pair], ptr %p, i64 %c, i32 %n, i32 1
  %e = atomicrmw volatile umax ptr %d, i32 1 monotonic
  %f = atomicrmw fsub ptr %d, float 1.0 seq_cst, align 8
  %g = cmpxchg weak ptr %d, i32 %a, i32 %part acq_rel monotonic
  %h = extractvalue { i32, i1 } %g, 1
  fence syncscope("singlethread") seq_cst
  %next = va_arg ptr %p, i32
  %own = call ptr @llvm.threadlocal.address.p0(ptr @local)
  call void @passes(ptr sret(%pair) %p, ptr byval(%pair) align 16 %own, ptr nest null, i8 zeroext 1, i16 signext 2, [2 x i64] zeroinitializer)
  %i = notail call i32 (ptr, ...) @printf(ptr @0, double 1.0, i8 signext 3) nobuiltin
  %j = tail call { i32, i32 } asm sideeffect alignstack inteldialect "nop", "=r,=r,*m,~{memory}"(ptr elementtype(i32) %p)
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8) ]
  %k = insertvalue { i32, [2 x ptr] } poison, ptr %b, 1, 1
  %l = select i1 %h, { i32, [2 x ptr] } %k, { i32, [2 x ptr] } zeroinitializer
  ret { i32, [2 x ptr] } %l
}

define i32 @jumps(i32 %n, i1 %c) {
entry:
  switch i32 %n, label %first [ i32 1, label %join
                                i32 -2, label %join ], !prof !5
early:
  %sum = add i32 %later, %later
  %member = extractvalue { i32, float } %both, 0
  br i1 %c, label %join, label %"last one"
first:
  br label %join
join:
  %later = phi i32 [ 1, %entry ], [ 1, %entry ], [ %sum, %early ], [ ptrtoint (ptr @pair to i32), %first ]
  %both = phi { i32, float } [ undef, %entry ], [ undef, %entry ], [ %both, %early ], [ { i32 1, float 2.0 }, %first ]
  %real = phi nsz float [ 0.0, %entry ], [ 0.0, %entry ], [ %real, %early ], [ 1.0, %first ]
  indirectbr ptr blockaddress(@jumps, %early), [label %early, label %first]
"last one":
  ret i32 %member
unreached:
  %cycle = add i32 %cycle, 1
  unreachable
}

define i32 @unwinds(i1 %c) personality ptr @personality {
  br i1 %c, label %try, label %done
try:
  %a = invoke i32 @integers(i32 1, i32 2) to label %done unwind label %pad
done:
  %b = phi i32 [ 0, %0 ], [ %a, %try ]
  ret i32 %b
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @outside catch ptr null filter [1 x ptr] [ptr @pair]
  resume { ptr, i32 } %caught
}

declare i32 @llvm.x86.sse.cvtss2si(<4 x float>) #1

attributes #0 = { noinline optnone uwtable "target-cpu"="x86-64-v3" "target-features"="+avx2" "probe-stack"="inline-asm" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(none) }

!llvm.module.flags = !{!6}
!0 = !{!"root"}
!1 = !{!"word", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{i32 -1, i32 5}
!4 = !{}
!5 = !{!"branch_weights", i32 1, i32 4000000000, i32 3}
!6 = !{i32 7, !"PIE Level", i32 2}

define i32 @alias_scopes(ptr %p, ptr %q) {
  call void @llvm.experimental.noalias.scope.decl(metadata !9002)
  %x = load i32, ptr %p, !alias.scope !9002, !noalias !9004
  call void @llvm.memset.p0.i64(ptr %q, i8 0, i64 40, i1 false), !noalias !9002
  %y = call i32 @alias_scopes(ptr %q, ptr %q), !alias.scope !9004
  ret i32 %x
}

!9000 = distinct !{!9000, !"domain"}
!9001 = distinct !{!9001, !9000, !"first"}
!9002 = !{!9001}
!9003 = !{!"second", !9000}
!9004 = !{!9003}
