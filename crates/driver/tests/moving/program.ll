@choice = global i8 1
@calls = internal global i32 5
@pair = global [2 x i32] zeroinitializer
@pointer = global ptr @pair

declare i32 @pick()
declare void @update(ptr, i32)

define i32 @main() !dbg !20 {
  %second = getelementptr i32, ptr @pair, i64 1, !dbg !30
  store i32 7, ptr %second, !tbaa !5, !dbg !30
  %amount = call i32 @pick(), !dbg !30
  store i32 7, ptr %second, !tbaa !5, !dbg !30
  %pair = load ptr, ptr @pointer, !dbg !30
  call void @update(ptr %pair, i32 %amount), !dbg !31
  %updated = load i32, ptr %second, !tbaa !5, !dbg !32
  %own = load i32, ptr @calls, !range !6, !dbg !32
  %sum = add i32 %updated, %own, !dbg !32
  ret i32 %sum, !dbg !32
}

!llvm.dbg.cu = !{!10}
!llvm.module.flags = !{!12}

!0 = !{!"Simple C/C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"float", !1, i64 0}
!3 = !{!"int", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{i32 5, i32 6}

!10 = distinct !DICompileUnit(language: DW_LANG_C11, file: !11, emissionKind: FullDebug)
!11 = !DIFile(filename: "program.c", directory: "/program")
!12 = !{i32 2, !"Debug Info Version", i32 3}
!20 = distinct !DISubprogram(name: "main", file: !11, line: 19, spFlags: DISPFlagDefinition, unit: !10)
!30 = !DILocation(line: 20, column: 3, scope: !20)
!31 = !DILocation(line: 21, column: 3, scope: !20)
!32 = !DILocation(line: 22, column: 3, scope: !20)
