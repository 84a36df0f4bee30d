; ModuleID = 'program.c'
source_filename = "program.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.node = type { %struct.node*, i8*, i16, %union.anon }
%union.anon = type { float }
%struct.__va_list_tag = type { i32, i32, i8*, i8* }
%struct.large = type { [5 x i64] }

@depth = dso_local thread_local global i32 0, align 4, !dbg !0
@.str = private unnamed_addr constant [7 x i8] c"%s %d\0A\00", align 1
@interpret.table = internal constant [2 x i8*] [i8* blockaddress(@interpret, %21), i8* blockaddress(@interpret, %45)], align 16, !dbg !23
@.str.1 = private unnamed_addr constant [4 x i8] c"one\00", align 1
@.str.2 = private unnamed_addr constant [4 x i8] c"two\00", align 1
@ring = internal global [2 x { %struct.node*, i8*, i8, i8, %union.anon }] [{ %struct.node*, i8*, i8, i8, %union.anon } { %struct.node* bitcast (i8* getelementptr (i8, i8* bitcast ([2 x { %struct.node*, i8*, i8, i8, %union.anon }]* @ring to i8*), i64 24) to %struct.node*), i8* getelementptr inbounds ([4 x i8], [4 x i8]* @.str.1, i32 0, i32 0), i8 5, i8 0, %union.anon zeroinitializer }, { %struct.node*, i8*, i8, i8, %union.anon } { %struct.node* getelementptr inbounds ([2 x %struct.node], [2 x %struct.node]* bitcast ([2 x { %struct.node*, i8*, i8, i8, %union.anon }]* @ring to [2 x %struct.node]*), i32 0, i32 0), i8* getelementptr inbounds ([4 x i8], [4 x i8]* @.str.2, i32 0, i64 1), i8 0, i8 0, %union.anon zeroinitializer }], align 16, !dbg !40

; Function Attrs: noinline nounwind optnone uwtable
define dso_local x86_fp80 @sum(i32 noundef %0, ...) #0 !dbg !69 {
  %2 = alloca i32, align 4
  %3 = alloca [1 x %struct.__va_list_tag], align 16
  %4 = alloca x86_fp80, align 16
  %5 = alloca i32, align 4
  store i32 %0, i32* %2, align 4
  call void @llvm.dbg.declare(metadata i32* %2, metadata !73, metadata !DIExpression()), !dbg !74
  call void @llvm.dbg.declare(metadata [1 x %struct.__va_list_tag]* %3, metadata !75, metadata !DIExpression()), !dbg !89
  %6 = getelementptr inbounds [1 x %struct.__va_list_tag], [1 x %struct.__va_list_tag]* %3, i64 0, i64 0, !dbg !90
  %7 = bitcast %struct.__va_list_tag* %6 to i8*, !dbg !90
  call void @llvm.va_start(i8* %7), !dbg !90
  call void @llvm.dbg.declare(metadata x86_fp80* %4, metadata !91, metadata !DIExpression()), !dbg !92
  store x86_fp80 0xK3FFBCCCCCCCCCCCCCCCD, x86_fp80* %4, align 16, !dbg !92
  call void @llvm.dbg.declare(metadata i32* %5, metadata !93, metadata !DIExpression()), !dbg !95
  store i32 0, i32* %5, align 4, !dbg !95
  br label %8, !dbg !96

8:                                                ; preds = %34, %1
  %9 = load i32, i32* %5, align 4, !dbg !97
  %10 = load i32, i32* %2, align 4, !dbg !99
  %11 = icmp slt i32 %9, %10, !dbg !100
  br i1 %11, label %12, label %37, !dbg !101

12:                                               ; preds = %8
  %13 = getelementptr inbounds [1 x %struct.__va_list_tag], [1 x %struct.__va_list_tag]* %3, i64 0, i64 0, !dbg !102
  %14 = getelementptr inbounds %struct.__va_list_tag, %struct.__va_list_tag* %13, i32 0, i32 1, !dbg !102
  %15 = load i32, i32* %14, align 4, !dbg !102
  %16 = icmp ule i32 %15, 160, !dbg !102
  br i1 %16, label %17, label %23, !dbg !102

17:                                               ; preds = %12
  %18 = getelementptr inbounds %struct.__va_list_tag, %struct.__va_list_tag* %13, i32 0, i32 3, !dbg !102
  %19 = load i8*, i8** %18, align 16, !dbg !102
  %20 = getelementptr i8, i8* %19, i32 %15, !dbg !102
  %21 = bitcast i8* %20 to double*, !dbg !102
  %22 = add i32 %15, 16, !dbg !102
  store i32 %22, i32* %14, align 4, !dbg !102
  br label %28, !dbg !102

23:                                               ; preds = %12
  %24 = getelementptr inbounds %struct.__va_list_tag, %struct.__va_list_tag* %13, i32 0, i32 2, !dbg !102
  %25 = load i8*, i8** %24, align 8, !dbg !102
  %26 = bitcast i8* %25 to double*, !dbg !102
  %27 = getelementptr i8, i8* %25, i32 8, !dbg !102
  store i8* %27, i8** %24, align 8, !dbg !102
  br label %28, !dbg !102

28:                                               ; preds = %23, %17
  %29 = phi double* [ %21, %17 ], [ %26, %23 ], !dbg !102
  %30 = load double, double* %29, align 8, !dbg !102
  %31 = fpext double %30 to x86_fp80, !dbg !102
  %32 = load x86_fp80, x86_fp80* %4, align 16, !dbg !103
  %33 = fadd x86_fp80 %32, %31, !dbg !103
  store x86_fp80 %33, x86_fp80* %4, align 16, !dbg !103
  br label %34, !dbg !104

34:                                               ; preds = %28
  %35 = load i32, i32* %5, align 4, !dbg !105
  %36 = add nsw i32 %35, 1, !dbg !105
  store i32 %36, i32* %5, align 4, !dbg !105
  br label %8, !dbg !106, !llvm.loop !107

37:                                               ; preds = %8
  %38 = getelementptr inbounds [1 x %struct.__va_list_tag], [1 x %struct.__va_list_tag]* %3, i64 0, i64 0, !dbg !110
  %39 = bitcast %struct.__va_list_tag* %38 to i8*, !dbg !110
  call void @llvm.va_end(i8* %39), !dbg !110
  %40 = load x86_fp80, x86_fp80* %4, align 16, !dbg !111
  ret x86_fp80 %40, !dbg !112
}

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare void @llvm.dbg.declare(metadata, metadata, metadata) #1

; Function Attrs: nofree nosync nounwind willreturn
declare void @llvm.va_start(i8*) #2

; Function Attrs: nofree nosync nounwind willreturn
declare void @llvm.va_end(i8*) #2

; Function Attrs: noinline nounwind optnone uwtable
define dso_local void @fill(%struct.large* noalias sret(%struct.large) align 8 %0, %struct.large* noundef byval(%struct.large) align 8 %1, double noundef %2, double noundef %3, i64 noundef %4, i64 noundef %5, i32 noundef %6) #0 !dbg !113 {
  %8 = alloca { double, double }, align 8
  %9 = alloca i128, align 16
  %10 = alloca i128, align 16
  %11 = alloca i32, align 4
  %12 = alloca i8*, align 8
  %13 = alloca i64, align 8
  %14 = getelementptr inbounds { double, double }, { double, double }* %8, i32 0, i32 0
  store double %2, double* %14, align 8
  %15 = getelementptr inbounds { double, double }, { double, double }* %8, i32 0, i32 1
  store double %3, double* %15, align 8
  %16 = bitcast i128* %9 to { i64, i64 }*
  %17 = getelementptr inbounds { i64, i64 }, { i64, i64 }* %16, i32 0, i32 0
  store i64 %4, i64* %17, align 16
  %18 = getelementptr inbounds { i64, i64 }, { i64, i64 }* %16, i32 0, i32 1
  store i64 %5, i64* %18, align 8
  %19 = load i128, i128* %9, align 16
  call void @llvm.dbg.declare(metadata %struct.large* %1, metadata !125, metadata !DIExpression()), !dbg !126
  call void @llvm.dbg.declare(metadata { double, double }* %8, metadata !127, metadata !DIExpression()), !dbg !128
  store i128 %19, i128* %10, align 16
  call void @llvm.dbg.declare(metadata i128* %10, metadata !129, metadata !DIExpression()), !dbg !130
  store i32 %6, i32* %11, align 4
  call void @llvm.dbg.declare(metadata i32* %11, metadata !131, metadata !DIExpression()), !dbg !132
  %20 = load i32, i32* @depth, align 4, !dbg !133
  %21 = add nsw i32 %20, 1, !dbg !134
  %22 = zext i32 %21 to i64, !dbg !135
  %23 = call i8* @llvm.stacksave(), !dbg !135
  store i8* %23, i8** %12, align 8, !dbg !135
  %24 = alloca i8, i64 %22, align 16, !dbg !135
  store i64 %22, i64* %13, align 8, !dbg !135
  call void @llvm.dbg.declare(metadata i64* %13, metadata !136, metadata !DIExpression()), !dbg !138
  call void @llvm.dbg.declare(metadata i8* %24, metadata !139, metadata !DIExpression()), !dbg !143
  %25 = load i32, i32* %11, align 4, !dbg !144
  %26 = trunc i32 %25 to i8, !dbg !145
  call void @llvm.memset.p0i8.i64(i8* align 16 %24, i8 %26, i64 %22, i1 false), !dbg !145
  %27 = getelementptr inbounds %struct.large, %struct.large* %1, i32 0, i32 0, !dbg !146
  %28 = getelementptr inbounds [5 x i64], [5 x i64]* %27, i64 0, i64 0, !dbg !148
  %29 = load i64, i64* %28, align 8, !dbg !148
  %30 = getelementptr inbounds { double, double }, { double, double }* %8, i32 0, i32 0, !dbg !149
  %31 = load double, double* %30, align 8, !dbg !149
  %32 = getelementptr inbounds { double, double }, { double, double }* %8, i32 0, i32 1, !dbg !149
  %33 = load double, double* %32, align 8, !dbg !149
  %34 = getelementptr inbounds { double, double }, { double, double }* %8, i32 0, i32 0, !dbg !150
  %35 = load double, double* %34, align 8, !dbg !150
  %36 = getelementptr inbounds { double, double }, { double, double }* %8, i32 0, i32 1, !dbg !150
  %37 = load double, double* %36, align 8, !dbg !150
  %38 = fmul double %31, %35, !dbg !151
  %39 = fmul double %33, %37, !dbg !151
  %40 = fmul double %31, %37, !dbg !151
  %41 = fmul double %33, %35, !dbg !151
  %42 = fsub double %38, %39, !dbg !151
  %43 = fadd double %40, %41, !dbg !151
  %44 = fcmp uno double %42, %42, !dbg !151
  br i1 %44, label %45, label %51, !dbg !151, !prof !152

45:                                               ; preds = %7
  %46 = fcmp uno double %43, %43, !dbg !151
  br i1 %46, label %47, label %51, !dbg !151, !prof !152

47:                                               ; preds = %45
  %48 = call { double, double } @__muldc3(double noundef %31, double noundef %33, double noundef %35, double noundef %37) #9, !dbg !151
  %49 = extractvalue { double, double } %48, 0, !dbg !151
  %50 = extractvalue { double, double } %48, 1, !dbg !151
  br label %51, !dbg !151

51:                                               ; preds = %47, %45, %7
  %52 = phi double [ %42, %7 ], [ %42, %45 ], [ %49, %47 ], !dbg !151
  %53 = phi double [ %43, %7 ], [ %43, %45 ], [ %50, %47 ], !dbg !151
  %54 = fptosi double %52 to i32, !dbg !149
  %55 = call i32 @twice(i32 noundef %54), !dbg !153
  %56 = getelementptr inbounds %struct.large, %struct.large* %1, i32 0, i32 0, !dbg !154
  %57 = getelementptr inbounds [5 x i64], [5 x i64]* %56, i64 0, i64 1, !dbg !155
  %58 = sext i32 %55 to i64, !dbg !156
  %59 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %29, i64 %58), !dbg !156
  %60 = extractvalue { i64, i1 } %59, 1, !dbg !156
  %61 = extractvalue { i64, i1 } %59, 0, !dbg !156
  store i64 %61, i64* %57, align 8, !dbg !156
  br i1 %60, label %62, label %63, !dbg !157

62:                                               ; preds = %51
  call void @llvm.trap(), !dbg !158
  br label %63, !dbg !158

63:                                               ; preds = %62, %51
  %64 = load i128, i128* %10, align 16, !dbg !159
  %65 = srem i128 %64, 2, !dbg !160
  %66 = trunc i128 %65 to i64, !dbg !161
  %67 = getelementptr inbounds [2 x %struct.node], [2 x %struct.node]* bitcast ([2 x { %struct.node*, i8*, i8, i8, %union.anon }]* @ring to [2 x %struct.node]*), i64 0, i64 %66, !dbg !161
  %68 = getelementptr inbounds %struct.node, %struct.node* %67, i32 0, i32 1, !dbg !162
  %69 = load i8*, i8** %68, align 8, !dbg !162
  %70 = load i16, i16* getelementptr inbounds ([2 x %struct.node], [2 x %struct.node]* bitcast ([2 x { %struct.node*, i8*, i8, i8, %union.anon }]* @ring to [2 x %struct.node]*), i64 0, i64 0, i32 2), align 16, !dbg !163
  %71 = lshr i16 %70, 1, !dbg !163
  %72 = and i16 %71, 511, !dbg !163
  %73 = zext i16 %72 to i32, !dbg !163
  %74 = getelementptr inbounds { double, double }, { double, double }* %8, i32 0, i32 0, !dbg !164
  %75 = load double, double* %74, align 8, !dbg !164
  %76 = fcmp uno double %75, %75, !dbg !165
  %77 = zext i1 %76 to i32, !dbg !165
  %78 = add nsw i32 %73, %77, !dbg !166
  %79 = call i32 (i8*, ...) @printf(i8* noundef getelementptr inbounds ([7 x i8], [7 x i8]* @.str, i64 0, i64 0), i8* noundef %69, i32 noundef %78), !dbg !167
  %80 = bitcast %struct.large* %0 to i8*, !dbg !168
  %81 = bitcast %struct.large* %1 to i8*, !dbg !168
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* align 8 %80, i8* align 8 %81, i64 40, i1 false), !dbg !168
  %82 = load i8*, i8** %12, align 8, !dbg !169
  call void @llvm.stackrestore(i8* %82), !dbg !169
  ret void, !dbg !169
}

; Function Attrs: nofree nosync nounwind willreturn
declare i8* @llvm.stacksave() #2

; Function Attrs: argmemonly nofree nounwind willreturn writeonly
declare void @llvm.memset.p0i8.i64(i8* nocapture writeonly, i8, i64, i1 immarg) #3

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @twice(i32 noundef %0) #0 !dbg !170 {
  %2 = alloca i32, align 4
  store i32 %0, i32* %2, align 4
  call void @llvm.dbg.declare(metadata i32* %2, metadata !173, metadata !DIExpression()), !dbg !174
  %3 = load i32, i32* %2, align 4, !dbg !175
  %4 = icmp sgt i32 %3, 0, !dbg !176
  %5 = zext i1 %4 to i32, !dbg !176
  %6 = sext i32 %5 to i64, !dbg !175
  %7 = icmp ne i64 %6, 0, !dbg !177
  br i1 %7, label %8, label %11, !dbg !177

8:                                                ; preds = %1
  %9 = load i32, i32* %2, align 4, !dbg !178
  %10 = mul nsw i32 2, %9, !dbg !179
  br label %15, !dbg !177

11:                                               ; preds = %1
  %12 = load i32, i32* %2, align 4, !dbg !180
  %13 = or i32 %12, 1, !dbg !181
  %14 = call i32 @llvm.ctlz.i32(i32 %13, i1 true), !dbg !182
  br label %15, !dbg !177

15:                                               ; preds = %11, %8
  %16 = phi i32 [ %10, %8 ], [ %14, %11 ], !dbg !177
  ret i32 %16, !dbg !183
}

declare { double, double } @__muldc3(double, double, double, double)

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare { i64, i1 } @llvm.smul.with.overflow.i64(i64, i64) #1

; Function Attrs: cold noreturn nounwind
declare void @llvm.trap() #4

declare i32 @printf(i8* noundef, ...) #5

; Function Attrs: argmemonly nofree nounwind willreturn
declare void @llvm.memcpy.p0i8.p0i8.i64(i8* noalias nocapture writeonly, i8* noalias nocapture readonly, i64, i1 immarg) #6

; Function Attrs: nofree nosync nounwind willreturn
declare void @llvm.stackrestore(i8*) #2

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @interpret(i8* noundef %0, i32* noundef %1, <2 x i64> noundef %2) #7 !dbg !25 {
  %4 = alloca <2 x i64>, align 16
  %5 = alloca <2 x i64>, align 16
  %6 = alloca <2 x i64>, align 16
  %7 = alloca i8*, align 8
  %8 = alloca i32*, align 8
  %9 = alloca <2 x i64>, align 16
  %10 = alloca i8*, align 8
  %11 = alloca i32, align 4
  %12 = alloca i32, align 4
  %13 = alloca i32, align 4
  %14 = alloca i8, align 1
  store i8* %0, i8** %7, align 8
  call void @llvm.dbg.declare(metadata i8** %7, metadata !184, metadata !DIExpression()), !dbg !185
  store i32* %1, i32** %8, align 8
  call void @llvm.dbg.declare(metadata i32** %8, metadata !186, metadata !DIExpression()), !dbg !187
  store <2 x i64> %2, <2 x i64>* %9, align 16
  call void @llvm.dbg.declare(metadata <2 x i64>* %9, metadata !188, metadata !DIExpression()), !dbg !189
  call void @llvm.dbg.declare(metadata i8** %10, metadata !190, metadata !DIExpression()), !dbg !191
  store i8* blockaddress(@interpret, %47), i8** %10, align 8, !dbg !191
  %15 = load i8*, i8** %7, align 8, !dbg !192
  %16 = getelementptr inbounds i8, i8* %15, i32 1, !dbg !192
  store i8* %16, i8** %7, align 8, !dbg !192
  %17 = load i8, i8* %15, align 1, !dbg !193
  %18 = zext i8 %17 to i64, !dbg !194
  %19 = getelementptr inbounds [2 x i8*], [2 x i8*]* @interpret.table, i64 0, i64 %18, !dbg !194
  %20 = load i8*, i8** %19, align 8, !dbg !194
  br label %60, !dbg !195

21:                                               ; preds = %60
  call void @llvm.dbg.label(metadata !196), !dbg !197
  %22 = load i32*, i32** %8, align 8, !dbg !198
  %23 = load <2 x i64>, <2 x i64>* %9, align 16, !dbg !198
  %24 = load <2 x i64>, <2 x i64>* %9, align 16, !dbg !198
  store <2 x i64> %23, <2 x i64>* %4, align 16, !dbg !198
  store <2 x i64> %24, <2 x i64>* %5, align 16, !dbg !198
  %25 = load <2 x i64>, <2 x i64>* %4, align 16, !dbg !198
  %26 = bitcast <2 x i64> %25 to <16 x i8>, !dbg !198
  %27 = load <2 x i64>, <2 x i64>* %5, align 16, !dbg !198
  %28 = bitcast <2 x i64> %27 to <16 x i8>, !dbg !198
  %29 = call <16 x i8> @llvm.uadd.sat.v16i8(<16 x i8> %26, <16 x i8> %28) #9, !dbg !198
  %30 = bitcast <16 x i8> %29 to <2 x i64>, !dbg !198
  store <2 x i64> %30, <2 x i64>* %6, align 16, !dbg !198
  %31 = load <2 x i64>, <2 x i64>* %6, align 16, !dbg !198
  %32 = bitcast <2 x i64> %31 to <16 x i8>, !dbg !198
  %33 = call i32 @llvm.x86.sse2.pmovmskb.128(<16 x i8> %32) #9, !dbg !198
  store i32 %33, i32* %11, align 4, !dbg !198
  %34 = load i32, i32* %11, align 4, !dbg !198
  %35 = atomicrmw add i32* %22, i32 %34 seq_cst, align 4, !dbg !198
  store i32 %35, i32* %12, align 4, !dbg !198
  %36 = load i32, i32* %12, align 4, !dbg !198
  %37 = load i8*, i8** %7, align 8, !dbg !199
  %38 = call i8* asm sideeffect "", "=r,*m,0,~{memory},~{dirflag},~{fpsr},~{flags}"(i32* elementtype(i32) @depth, i8* %37) #9, !dbg !199, !srcloc !200
  store i8* %38, i8** %7, align 8, !dbg !199
  %39 = load i8*, i8** %7, align 8, !dbg !201
  %40 = getelementptr inbounds i8, i8* %39, i32 1, !dbg !201
  store i8* %40, i8** %7, align 8, !dbg !201
  %41 = load i8, i8* %39, align 1, !dbg !202
  %42 = zext i8 %41 to i64, !dbg !203
  %43 = getelementptr inbounds [2 x i8*], [2 x i8*]* @interpret.table, i64 0, i64 %42, !dbg !203
  %44 = load i8*, i8** %43, align 8, !dbg !203
  br label %60, !dbg !204

45:                                               ; preds = %60
  call void @llvm.dbg.label(metadata !205), !dbg !206
  %46 = load i8*, i8** %10, align 8, !dbg !207
  br label %60, !dbg !208

47:                                               ; preds = %60
  call void @llvm.dbg.label(metadata !209), !dbg !210
  %48 = load i32*, i32** %8, align 8, !dbg !211
  store i32 1, i32* %13, align 4, !dbg !211
  %49 = load i32, i32* @depth, align 4, !dbg !211
  %50 = load i32, i32* %13, align 4, !dbg !211
  %51 = cmpxchg i32* %48, i32 %49, i32 %50 seq_cst seq_cst, align 4, !dbg !211
  %52 = extractvalue { i32, i1 } %51, 0, !dbg !211
  %53 = extractvalue { i32, i1 } %51, 1, !dbg !211
  br i1 %53, label %55, label %54, !dbg !211

54:                                               ; preds = %47
  store i32 %52, i32* @depth, align 4, !dbg !211
  br label %55, !dbg !211

55:                                               ; preds = %54, %47
  %56 = zext i1 %53 to i8, !dbg !211
  store i8 %56, i8* %14, align 1, !dbg !211
  %57 = load i8, i8* %14, align 1, !dbg !211
  %58 = trunc i8 %57 to i1, !dbg !211
  %59 = zext i1 %58 to i32, !dbg !211
  ret i32 %59, !dbg !212

60:                                               ; preds = %45, %21, %3
  %61 = phi i8* [ %20, %3 ], [ %44, %21 ], [ %46, %45 ]
  indirectbr i8* %61, [label %21, label %45, label %47]
}

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare void @llvm.dbg.label(metadata) #1

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare i32 @llvm.ctlz.i32(i32, i1 immarg) #1

; Function Attrs: nounwind readnone
declare i32 @llvm.x86.sse2.pmovmskb.128(<16 x i8>) #8

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare <16 x i8> @llvm.uadd.sat.v16i8(<16 x i8>, <16 x i8>) #1

attributes #0 = { noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nofree nosync nounwind readnone speculatable willreturn }
attributes #2 = { nofree nosync nounwind willreturn }
attributes #3 = { argmemonly nofree nounwind willreturn writeonly }
attributes #4 = { cold noreturn nounwind }
attributes #5 = { "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #6 = { argmemonly nofree nounwind willreturn }
attributes #7 = { noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="128" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #8 = { nounwind readnone }
attributes #9 = { nounwind }

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!62, !63, !64, !65, !66, !67, !68}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "depth", scope: !2, file: !3, line: 10, type: !6, isLocal: false, isDefinition: true)
!2 = distinct !DICompileUnit(language: DW_LANG_C99, file: !3, isOptimized: false, runtimeVersion: 0, emissionKind: FullDebug, enums: !4, retainedTypes: !10, globals: !22, splitDebugInlining: false, nameTableKind: None)
!3 = !DIFile(filename: "program.c", directory: ".", checksumkind: CSK_MD5, checksum: "1ec93286ccabe1cfb5bbe764df36c60a")
!4 = !{!5}
!5 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "colour", file: !3, line: 7, baseType: !6, size: 32, elements: !7)
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !{!8, !9}
!8 = !DIEnumerator(name: "RED", value: 0)
!9 = !DIEnumerator(name: "GREEN", value: -2)
!10 = !{!11, !17}
!11 = !DIDerivedType(tag: DW_TAG_typedef, name: "__v16qi", file: !12, line: 29, baseType: !13)
!12 = !DIFile(filename: "/usr/lib/llvm-14/lib/clang/14.0.6/include/emmintrin.h", directory: "", checksumkind: CSK_MD5, checksum: "3b885b350ea7fd76ea9c80227854a50a")
!13 = !DICompositeType(tag: DW_TAG_array_type, baseType: !14, size: 128, flags: DIFlagVector, elements: !15)
!14 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!15 = !{!16}
!16 = !DISubrange(count: 16)
!17 = !DIDerivedType(tag: DW_TAG_typedef, name: "__m128i", file: !12, line: 20, baseType: !18, align: 128)
!18 = !DICompositeType(tag: DW_TAG_array_type, baseType: !19, size: 128, flags: DIFlagVector, elements: !20)
!19 = !DIBasicType(name: "long long", size: 64, encoding: DW_ATE_signed)
!20 = !{!21}
!21 = !DISubrange(count: 2)
!22 = !{!23, !0, !40}
!23 = !DIGlobalVariableExpression(var: !24, expr: !DIExpression())
!24 = distinct !DIGlobalVariable(name: "table", scope: !25, file: !3, line: 34, type: !37, isLocal: true, isDefinition: true)
!25 = distinct !DISubprogram(name: "interpret", scope: !3, file: !3, line: 33, type: !26, scopeLine: 33, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !2, retainedNodes: !36)
!26 = !DISubroutineType(types: !27)
!27 = !{!6, !28, !32, !17}
!28 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !29, size: 64)
!29 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !30)
!30 = !DIDerivedType(tag: DW_TAG_typedef, name: "byte", file: !3, line: 6, baseType: !31)
!31 = !DIBasicType(name: "unsigned char", size: 8, encoding: DW_ATE_unsigned_char)
!32 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !33, size: 64)
!33 = !DIDerivedType(tag: DW_TAG_typedef, name: "atomic_int", file: !34, line: 92, baseType: !35)
!34 = !DIFile(filename: "/usr/lib/llvm-14/lib/clang/14.0.6/include/stdatomic.h", directory: "", checksumkind: CSK_MD5, checksum: "de5d66a1ef2f5448cc1919ff39db92bc")
!35 = !DIDerivedType(tag: DW_TAG_atomic_type, baseType: !6)
!36 = !{}
!37 = !DICompositeType(tag: DW_TAG_array_type, baseType: !38, size: 128, elements: !20)
!38 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !39)
!39 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, size: 64)
!40 = !DIGlobalVariableExpression(var: !41, expr: !DIExpression())
!41 = distinct !DIGlobalVariable(name: "ring", scope: !2, file: !3, line: 11, type: !42, isLocal: true, isDefinition: true)
!42 = !DICompositeType(tag: DW_TAG_array_type, baseType: !43, size: 384, elements: !20)
!43 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "node", file: !3, line: 8, size: 192, elements: !44)
!44 = !{!45, !47, !50, !52, !53}
!45 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !43, file: !3, line: 8, baseType: !46, size: 64)
!46 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !43, size: 64)
!47 = !DIDerivedType(tag: DW_TAG_member, name: "name", scope: !43, file: !3, line: 8, baseType: !48, size: 64, offset: 64)
!48 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !49, size: 64)
!49 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !14)
!50 = !DIDerivedType(tag: DW_TAG_member, name: "flag", scope: !43, file: !3, line: 8, baseType: !51, size: 1, offset: 128, flags: DIFlagBitField, extraData: i64 128)
!51 = !DIBasicType(name: "unsigned int", size: 32, encoding: DW_ATE_unsigned)
!52 = !DIDerivedType(tag: DW_TAG_member, name: "count", scope: !43, file: !3, line: 8, baseType: !51, size: 9, offset: 129, flags: DIFlagBitField, extraData: i64 128)
!53 = !DIDerivedType(tag: DW_TAG_member, scope: !43, file: !3, line: 8, baseType: !54, size: 32, offset: 160)
!54 = distinct !DICompositeType(tag: DW_TAG_union_type, scope: !43, file: !3, line: 8, size: 32, elements: !55)
!55 = !{!56, !58}
!56 = !DIDerivedType(tag: DW_TAG_member, name: "f", scope: !54, file: !3, line: 8, baseType: !57, size: 32)
!57 = !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float)
!58 = !DIDerivedType(tag: DW_TAG_member, name: "b", scope: !54, file: !3, line: 8, baseType: !59, size: 32)
!59 = !DICompositeType(tag: DW_TAG_array_type, baseType: !30, size: 32, elements: !60)
!60 = !{!61}
!61 = !DISubrange(count: 4)
!62 = !{i32 7, !"Dwarf Version", i32 5}
!63 = !{i32 2, !"Debug Info Version", i32 3}
!64 = !{i32 1, !"wchar_size", i32 4}
!65 = !{i32 7, !"PIC Level", i32 2}
!66 = !{i32 7, !"PIE Level", i32 2}
!67 = !{i32 7, !"uwtable", i32 1}
!68 = !{i32 7, !"frame-pointer", i32 2}
!69 = distinct !DISubprogram(name: "sum", scope: !3, file: !3, line: 16, type: !70, scopeLine: 16, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !2, retainedNodes: !36)
!70 = !DISubroutineType(types: !71)
!71 = !{!72, !6, null}
!72 = !DIBasicType(name: "long double", size: 128, encoding: DW_ATE_float)
!73 = !DILocalVariable(name: "count", arg: 1, scope: !69, file: !3, line: 16, type: !6)
!74 = !DILocation(line: 16, column: 21, scope: !69)
!75 = !DILocalVariable(name: "list", scope: !69, file: !3, line: 17, type: !76)
!76 = !DIDerivedType(tag: DW_TAG_typedef, name: "va_list", file: !77, line: 14, baseType: !78)
!77 = !DIFile(filename: "/usr/lib/llvm-14/lib/clang/14.0.6/include/stdarg.h", directory: "", checksumkind: CSK_MD5, checksum: "4de3cbd931b589d291e5c39387aecf82")
!78 = !DIDerivedType(tag: DW_TAG_typedef, name: "__builtin_va_list", file: !79, baseType: !80)
!79 = !DIFile(filename: "program.c", directory: ".")
!80 = !DICompositeType(tag: DW_TAG_array_type, baseType: !81, size: 192, elements: !87)
!81 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "__va_list_tag", size: 192, elements: !82)
!82 = !{!83, !84, !85, !86}
!83 = !DIDerivedType(tag: DW_TAG_member, name: "gp_offset", scope: !81, file: !79, line: 17, baseType: !51, size: 32)
!84 = !DIDerivedType(tag: DW_TAG_member, name: "fp_offset", scope: !81, file: !79, line: 17, baseType: !51, size: 32, offset: 32)
!85 = !DIDerivedType(tag: DW_TAG_member, name: "overflow_arg_area", scope: !81, file: !79, line: 17, baseType: !39, size: 64, offset: 64)
!86 = !DIDerivedType(tag: DW_TAG_member, name: "reg_save_area", scope: !81, file: !79, line: 17, baseType: !39, size: 64, offset: 128)
!87 = !{!88}
!88 = !DISubrange(count: 1)
!89 = !DILocation(line: 17, column: 13, scope: !69)
!90 = !DILocation(line: 18, column: 5, scope: !69)
!91 = !DILocalVariable(name: "total", scope: !69, file: !3, line: 19, type: !72)
!92 = !DILocation(line: 19, column: 17, scope: !69)
!93 = !DILocalVariable(name: "i", scope: !94, file: !3, line: 20, type: !6)
!94 = distinct !DILexicalBlock(scope: !69, file: !3, line: 20, column: 5)
!95 = !DILocation(line: 20, column: 14, scope: !94)
!96 = !DILocation(line: 20, column: 10, scope: !94)
!97 = !DILocation(line: 20, column: 21, scope: !98)
!98 = distinct !DILexicalBlock(scope: !94, file: !3, line: 20, column: 5)
!99 = !DILocation(line: 20, column: 25, scope: !98)
!100 = !DILocation(line: 20, column: 23, scope: !98)
!101 = !DILocation(line: 20, column: 5, scope: !94)
!102 = !DILocation(line: 20, column: 46, scope: !98)
!103 = !DILocation(line: 20, column: 43, scope: !98)
!104 = !DILocation(line: 20, column: 37, scope: !98)
!105 = !DILocation(line: 20, column: 33, scope: !98)
!106 = !DILocation(line: 20, column: 5, scope: !98)
!107 = distinct !{!107, !101, !108, !109}
!108 = !DILocation(line: 20, column: 46, scope: !94)
!109 = !{!"llvm.loop.mustprogress"}
!110 = !DILocation(line: 21, column: 5, scope: !69)
!111 = !DILocation(line: 22, column: 12, scope: !69)
!112 = !DILocation(line: 22, column: 5, scope: !69)
!113 = distinct !DISubprogram(name: "fill", scope: !3, file: !3, line: 25, type: !114, scopeLine: 25, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !2, retainedNodes: !36)
!114 = !DISubroutineType(types: !115)
!115 = !{!116, !116, !123, !124, !5}
!116 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "large", file: !3, line: 9, size: 320, elements: !117)
!117 = !{!118}
!118 = !DIDerivedType(tag: DW_TAG_member, name: "items", scope: !116, file: !3, line: 9, baseType: !119, size: 320)
!119 = !DICompositeType(tag: DW_TAG_array_type, baseType: !120, size: 320, elements: !121)
!120 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!121 = !{!122}
!122 = !DISubrange(count: 5)
!123 = !DIBasicType(name: "complex", size: 128, encoding: DW_ATE_complex_float)
!124 = !DIBasicType(name: "__int128", size: 128, encoding: DW_ATE_signed)
!125 = !DILocalVariable(name: "from", arg: 1, scope: !113, file: !3, line: 25, type: !116)
!126 = !DILocation(line: 25, column: 32, scope: !113)
!127 = !DILocalVariable(name: "z", arg: 2, scope: !113, file: !3, line: 25, type: !123)
!128 = !DILocation(line: 25, column: 54, scope: !113)
!129 = !DILocalVariable(name: "wide", arg: 3, scope: !113, file: !3, line: 25, type: !124)
!130 = !DILocation(line: 25, column: 66, scope: !113)
!131 = !DILocalVariable(name: "colour", arg: 4, scope: !113, file: !3, line: 25, type: !5)
!132 = !DILocation(line: 25, column: 84, scope: !113)
!133 = !DILocation(line: 26, column: 18, scope: !113)
!134 = !DILocation(line: 26, column: 24, scope: !113)
!135 = !DILocation(line: 26, column: 5, scope: !113)
!136 = !DILocalVariable(name: "__vla_expr0", scope: !113, type: !137, flags: DIFlagArtificial)
!137 = !DIBasicType(name: "unsigned long", size: 64, encoding: DW_ATE_unsigned)
!138 = !DILocation(line: 0, scope: !113)
!139 = !DILocalVariable(name: "scratch", scope: !113, file: !3, line: 26, type: !140)
!140 = !DICompositeType(tag: DW_TAG_array_type, baseType: !14, elements: !141)
!141 = !{!142}
!142 = !DISubrange(count: !136)
!143 = !DILocation(line: 26, column: 10, scope: !113)
!144 = !DILocation(line: 27, column: 31, scope: !113)
!145 = !DILocation(line: 27, column: 5, scope: !113)
!146 = !DILocation(line: 28, column: 37, scope: !147)
!147 = distinct !DILexicalBlock(scope: !113, file: !3, line: 28, column: 9)
!148 = !DILocation(line: 28, column: 32, scope: !147)
!149 = !DILocation(line: 28, column: 53, scope: !147)
!150 = !DILocation(line: 28, column: 57, scope: !147)
!151 = !DILocation(line: 28, column: 55, scope: !147)
!152 = !{!"branch_weights", i32 1, i32 1048575}
!153 = !DILocation(line: 28, column: 47, scope: !147)
!154 = !DILocation(line: 28, column: 67, scope: !147)
!155 = !DILocation(line: 28, column: 62, scope: !147)
!156 = !DILocation(line: 28, column: 9, scope: !147)
!157 = !DILocation(line: 28, column: 9, scope: !113)
!158 = !DILocation(line: 28, column: 78, scope: !147)
!159 = !DILocation(line: 29, column: 28, scope: !113)
!160 = !DILocation(line: 29, column: 33, scope: !113)
!161 = !DILocation(line: 29, column: 23, scope: !113)
!162 = !DILocation(line: 29, column: 38, scope: !113)
!163 = !DILocation(line: 29, column: 50, scope: !113)
!164 = !DILocation(line: 29, column: 74, scope: !113)
!165 = !DILocation(line: 29, column: 58, scope: !113)
!166 = !DILocation(line: 29, column: 56, scope: !113)
!167 = !DILocation(line: 29, column: 5, scope: !113)
!168 = !DILocation(line: 30, column: 12, scope: !113)
!169 = !DILocation(line: 31, column: 1, scope: !113)
!170 = distinct !DISubprogram(name: "twice", scope: !3, file: !3, line: 14, type: !171, scopeLine: 14, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !2, retainedNodes: !36)
!171 = !DISubroutineType(types: !172)
!172 = !{!6, !6}
!173 = !DILocalVariable(name: "x", arg: 1, scope: !170, file: !3, line: 14, type: !6)
!174 = !DILocation(line: 14, column: 29, scope: !170)
!175 = !DILocation(line: 14, column: 58, scope: !170)
!176 = !DILocation(line: 14, column: 60, scope: !170)
!177 = !DILocation(line: 14, column: 41, scope: !170)
!178 = !DILocation(line: 14, column: 74, scope: !170)
!179 = !DILocation(line: 14, column: 72, scope: !170)
!180 = !DILocation(line: 14, column: 92, scope: !170)
!181 = !DILocation(line: 14, column: 94, scope: !170)
!182 = !DILocation(line: 14, column: 78, scope: !170)
!183 = !DILocation(line: 14, column: 34, scope: !170)
!184 = !DILocalVariable(name: "code", arg: 1, scope: !25, file: !3, line: 33, type: !28)
!185 = !DILocation(line: 33, column: 27, scope: !25)
!186 = !DILocalVariable(name: "counter", arg: 2, scope: !25, file: !3, line: 33, type: !32)
!187 = !DILocation(line: 33, column: 45, scope: !25)
!188 = !DILocalVariable(name: "lanes", arg: 3, scope: !25, file: !3, line: 33, type: !17)
!189 = !DILocation(line: 33, column: 62, scope: !25)
!190 = !DILocalVariable(name: "leave", scope: !25, file: !3, line: 35, type: !39)
!191 = !DILocation(line: 35, column: 11, scope: !25)
!192 = !DILocation(line: 36, column: 22, scope: !25)
!193 = !DILocation(line: 36, column: 17, scope: !25)
!194 = !DILocation(line: 36, column: 11, scope: !25)
!195 = !DILocation(line: 36, column: 5, scope: !25)
!196 = !DILabel(scope: !25, name: "add", file: !3, line: 37)
!197 = !DILocation(line: 37, column: 1, scope: !25)
!198 = !DILocation(line: 38, column: 5, scope: !25)
!199 = !DILocation(line: 39, column: 5, scope: !25)
!200 = !{i64 1492}
!201 = !DILocation(line: 40, column: 22, scope: !25)
!202 = !DILocation(line: 40, column: 17, scope: !25)
!203 = !DILocation(line: 40, column: 11, scope: !25)
!204 = !DILocation(line: 40, column: 5, scope: !25)
!205 = !DILabel(scope: !25, name: "stop", file: !3, line: 41)
!206 = !DILocation(line: 41, column: 1, scope: !25)
!207 = !DILocation(line: 42, column: 11, scope: !25)
!208 = !DILocation(line: 42, column: 5, scope: !25)
!209 = !DILabel(scope: !25, name: "done", file: !3, line: 43)
!210 = !DILocation(line: 43, column: 1, scope: !25)
!211 = !DILocation(line: 44, column: 12, scope: !25)
!212 = !DILocation(line: 44, column: 5, scope: !25)
