; passes: combine-final
define i32 @little_endian(ptr dereferenceable(4) %p) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %p2 = getelementptr i8, ptr %p, i64 2
  %p3 = getelementptr i8, ptr %p, i64 3
  %b0 = load i8, ptr %p
  %b1 = load i8, ptr %p1
  %b2 = load i8, ptr %p2
  %b3 = load i8, ptr %p3
  %w0 = zext i8 %b0 to i32
  %w1 = zext i8 %b1 to i32
  %w2 = zext i8 %b2 to i32
  %w3 = zext i8 %b3 to i32
  %s1 = shl i32 %w1, 8
  %s2 = shl i32 %w2, 16
  %s3 = shl i32 %w3, 24
  %o1 = or i32 %w0, %s1
  %o2 = or i32 %o1, %s2
  %o3 = or i32 %o2, %s3
  ret i32 %o3
}

define i32 @big_endian(ptr dereferenceable(2) %p) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %b0 = load i8, ptr %p
  %b1 = load i8, ptr %p1
  %w0 = zext i8 %b0 to i32
  %w1 = zext i8 %b1 to i32
  %s0 = shl i32 %w0, 8
  %r = or i32 %s0, %w1
  ret i32 %r
}

define i32 @store_between_loads(ptr dereferenceable(2) %p, ptr dereferenceable(1) %q) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %b0 = load i8, ptr %p
  store i8 0, ptr %q
  %b1 = load i8, ptr %p1
  %w0 = zext i8 %b0 to i32
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %r = or i32 %w0, %s1
  ret i32 %r
}

define void @stores_big_endian(ptr dereferenceable(4) %p, i32 %x) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %p2 = getelementptr i8, ptr %p, i64 2
  %p3 = getelementptr i8, ptr %p, i64 3
  %s0 = lshr i32 %x, 24
  %s1 = lshr i32 %x, 16
  %s2 = lshr i32 %x, 8
  %b0 = trunc i32 %s0 to i8
  %b1 = trunc i32 %s1 to i8
  %b2 = trunc i32 %s2 to i8
  %b3 = trunc i32 %x to i8
  store i8 %b0, ptr %p
  store i8 %b1, ptr %p1
  store i8 %b2, ptr %p2
  store i8 %b3, ptr %p3
  ret void
}

define i8 @stores_constants(ptr dereferenceable(8) %p) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %p4 = getelementptr i8, ptr %p, i64 4
  %p5 = getelementptr i8, ptr %p, i64 5
  store i8 1, ptr %p1
  store i8 2, ptr %p
  store i8 3, ptr %p4
  %seen = load i8, ptr %p4
  store i8 4, ptr %p5
  ret i8 %seen
}

define void @volatile_stays(ptr dereferenceable(2) %p) {
  %p1 = getelementptr i8, ptr %p, i64 1
  store volatile i8 1, ptr %p
  store i8 2, ptr %p1
  ret void
}

define i16 @upper_half(ptr dereferenceable(4) %p) {
  %x = load i32, ptr %p, align 1
  %high = lshr i32 %x, 16
  %r = trunc i32 %high to i16
  ret i16 %r
}

define float @through_bitcasts(ptr dereferenceable(4) %p, float %f) {
  %x = load i32, ptr %p, align 1
  %r = bitcast i32 %x to float
  %y = bitcast float %f to i32
  store i32 %y, ptr %p, align 1
  ret float %r
}

define <2 x i8> @masks(ptr dereferenceable(2) %p, <2 x i1> %m, <2 x i8> %x, <2 x i8> %y) {
  %all = call <2 x i8> @llvm.masked.load.v2i8.p0(ptr align 1 %p, <2 x i1> splat (i1 true), <2 x i8> %x)
  %none = call <2 x i8> @llvm.masked.load.v2i8.p0(ptr align 1 %p, <2 x i1> zeroinitializer, <2 x i8> %y)
  call void @llvm.masked.store.v2i8.p0(<2 x i8> %x, ptr align 1 %p, <2 x i1> splat (i1 true))
  call void @llvm.masked.store.v2i8.p0(<2 x i8> %y, ptr align 1 %p, <2 x i1> zeroinitializer)
  %chosen = select <2 x i1> %m, <2 x i8> %all, <2 x i8> %x
  call void @llvm.masked.store.v2i8.p0(<2 x i8> %chosen, ptr align 1 %p, <2 x i1> %m)
  ret <2 x i8> %none
}
