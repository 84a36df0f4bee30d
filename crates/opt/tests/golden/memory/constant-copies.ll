; passes: memcpy-opt
@table = private constant [16 x i8] c"0123456789abcdef", align 4
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @look(ptr)

define i8 @looked_up(i4 %digit) {
  %slot = alloca [16 x i8], align 4
  call void @llvm.lifetime.start(ptr %slot)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %slot, ptr align 4 @table, i64 16, i1 false)
  call void @look(ptr captures(none) readonly %slot)
  %index = zext i4 %digit to i64
  %place = getelementptr i8, ptr %slot, i64 %index
  %byte = load i8, ptr %place
  call void @llvm.lifetime.end(ptr %slot)
  ret i8 %byte
}

define i8 @from_a_parameter(ptr noalias readonly dereferenceable(16) %table, i4 %digit) {
  %slot = alloca [16 x i8], align 1
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %table, i64 16, i1 false)
  %index = zext i4 %digit to i64
  %place = getelementptr i8, ptr %slot, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
}

; The other copies stay.
define i8 @also_written(i4 %digit) {
  %slot = alloca [16 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %slot, ptr align 4 @table, i64 16, i1 false)
  %index = zext i4 %digit to i64
  %place = getelementptr i8, ptr %slot, i64 %index
  store i8 0, ptr %place
  %byte = load i8, ptr %slot
  ret i8 %byte
}

define void @address_is_seen() {
  %slot = alloca [16 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %slot, ptr align 4 @table, i64 16, i1 false)
  call void @look(ptr captures(address) readonly %slot)
  ret void
}

define void @more_aligned() {
  %slot = alloca [16 x i8], align 16
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %slot, ptr align 4 @table, i64 16, i1 false)
  call void @look(ptr captures(none) readonly align 16 %slot)
  ret void
}
