; Intrinsics that the reader turns into shuffles, gathers and reductions. Each result is compared as one integer.
@bad = global i32 0
@bytes = global <4 x i8> <i8 1, i8 2, i8 3, i8 4>
@others = global <4 x i8> <i8 5, i8 6, i8 7, i8 8>
@mask = global i8 6
@packed = global [3 x i16] [i16 17, i16 34, i16 51]

define void @expect(i32 %check, i64 %found, i64 %wanted) noinline {
  %earlier = load i32, ptr @bad
  %is_wrong = icmp ne i64 %found, %wanted
  %is_first = icmp eq i32 %earlier, 0
  %counts = and i1 %is_wrong, %is_first
  %status = select i1 %counts, i32 %check, i32 %earlier
  store i32 %status, ptr @bad
  ret void
}

define void @expect_bytes(i32 %check, <4 x i8> %found, i64 %wanted) {
  %bits = bitcast <4 x i8> %found to i32
  %wide = zext i32 %bits to i64
  call void @expect(i32 %check, i64 %wide, i64 %wanted)
  ret void
}

define i32 @main() {
  %a = load volatile <4 x i8>, ptr @bytes
  %b = load volatile <4 x i8>, ptr @others
  %byte = load volatile i8, ptr @mask
  %bits = trunc i8 %byte to i4
  %mask = bitcast i4 %bits to <4 x i1>

  %reversed = call <4 x i8> @llvm.vector.reverse.v4i8(<4 x i8> %a)
  call void @expect_bytes(i32 1, <4 x i8> %reversed, i64 u0x01020304)
  %low = call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> %b, i64 0)
  %high = call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> %b, i64 2)
  %inserted = call <4 x i8> @llvm.vector.insert.v4i8.v2i8(<4 x i8> %a, <2 x i8> %low, i64 2)
  call void @expect_bytes(i32 2, <4 x i8> %inserted, i64 u0x06050201)
  %mixed = call <4 x i8> @llvm.vector.interleave2.v4i8(<2 x i8> %low, <2 x i8> %high)
  call void @expect_bytes(i32 3, <4 x i8> %mixed, i64 u0x08060705)
  %halves = call { <2 x i8>, <2 x i8> } @llvm.vector.deinterleave2.v4i8(<4 x i8> %a)
  %odd = extractvalue { <2 x i8>, <2 x i8> } %halves, 1
  %with_odd = call <4 x i8> @llvm.vector.insert.v4i8.v2i8(<4 x i8> %b, <2 x i8> %odd, i64 0)
  call void @expect_bytes(i32 4, <4 x i8> %with_odd, i64 u0x08070402)
  %spliced = call <4 x i8> @llvm.vector.splice.v4i8(<4 x i8> %a, <4 x i8> %b, i32 -1)
  call void @expect_bytes(i32 5, <4 x i8> %spliced, i64 u0x07060504)
  %steps = call <4 x i8> @llvm.stepvector.v4i8()
  call void @expect_bytes(i32 6, <4 x i8> %steps, i64 u0x03020100)

  %near_the_end = sub i8 3, %byte
  %active = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i8(i8 %near_the_end, i8 -1)
  %active_bytes = zext <4 x i1> %active to <4 x i8>
  call void @expect_bytes(i32 7, <4 x i8> %active_bytes, i64 u0x00000101)
  %first = call i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1> %mask, i1 false)
  call void @expect(i32 8, i64 %first, i64 1)
  %none = call i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1> zeroinitializer, i1 false)
  call void @expect(i32 9, i64 %none, i64 4)
  %last = call i8 @llvm.experimental.vector.extract.last.active.v4i8(<4 x i8> %b, <4 x i1> %mask, i8 0)
  %last_wide = zext i8 %last to i64
  call void @expect(i32 10, i64 %last_wide, i64 7)

  %expanded = call <4 x i16> @llvm.masked.expandload.v4i16(ptr @packed, <4 x i1> %mask, <4 x i16> splat (i16 9))
  %expanded_bits = bitcast <4 x i16> %expanded to i64
  call void @expect(i32 11, i64 %expanded_bits, i64 u0x0009002200110009)
  call void @llvm.masked.compressstore.v4i8(<4 x i8> %a, ptr @others, <4 x i1> %mask)
  %compressed = load <4 x i8>, ptr @others
  call void @expect_bytes(i32 12, <4 x i8> %compressed, i64 u0x08070302)

  %status = load i32, ptr @bad
  ret i32 %status
}
