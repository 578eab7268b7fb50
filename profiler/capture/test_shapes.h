#ifndef LIBPROF_PROFILER_CAPTURE_TEST_SHAPES_H_
#define LIBPROF_PROFILER_CAPTURE_TEST_SHAPES_H_

#ifdef __cplusplus
extern "C" {
#endif

typedef int (*ShapeNext)(void);

int ShapePlain(ShapeNext next);
int ShapeLarge(ShapeNext next);
int ShapeAlloca(ShapeNext next);
int ShapeAligned(ShapeNext next);
int ShapeDrap(ShapeNext next);
int ShapeOverStaleFrames(ShapeNext next);
int ShapeRbxBased(ShapeNext next);
int ShapeWithoutTables(ShapeNext next);
int ShapeRecursive(int depth, ShapeNext next);
// Sorts, formats and parses, through PLT stubs and the vDSO.
int ShapeLibcWork(void);
// Raises SIGTRAP after each instruction, until a handler clears the trap flag.
int ShapeSingleStepped(ShapeNext next);

#ifdef __cplusplus
}
#endif

#endif  // LIBPROF_PROFILER_CAPTURE_TEST_SHAPES_H_
