/* Runs the search kernel on the arrays on standard input, and writes distances and positions. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* numba passes an array as its owner, parent, items, item size, data, shape and strides. */
#define VECTOR_TYPE void *, void *, int64_t, int64_t, void *, int64_t, int64_t
#define MATRIX_TYPE VECTOR_TYPE, int64_t, int64_t
#define VECTOR(data, items, size) NULL, NULL, items, size, data, items, size
#define MATRIX(data, rows, width) NULL, NULL, rows * width, 8, data, rows, width, width * 8, 8

int answer(void *result, void *error, int64_t metric, MATRIX_TYPE, VECTOR_TYPE, VECTOR_TYPE, VECTOR_TYPE,
           VECTOR_TYPE, VECTOR_TYPE, MATRIX_TYPE, VECTOR_TYPE, MATRIX_TYPE, MATRIX_TYPE);

/* As much of Python as the kernel calls. */
void *PyMem_RawMalloc(size_t size) { return malloc(size); }
void PyMem_RawFree(void *memory) { free(memory); }

static void *take(int64_t items, int64_t size) {
    void *data = malloc(items * size);
    if (fread(data, size, items, stdin) != items) exit(2);
    return data;
}

int main(void) {
    struct { int64_t metric, rows, width, copies, frame, words, masked, count, k; } n = *(typeof(n) *)take(9, 8);
    void *points = take(n.rows * n.width, 8), *next_copy = take(n.copies, 4), *frame = take(n.frame, 8);
    void *tree = take(n.words, 4), *mask = take(n.masked, 1), *queries = take(n.count * n.width, 8);
    void *distances = calloc(n.count * n.k, 8), *positions = calloc(n.count * n.k, 8), *result, *error;
    int status = answer(&result, &error, n.metric, MATRIX(points, n.rows, n.width), VECTOR(next_copy, n.copies, 4),
                        VECTOR(frame, n.frame, 8), VECTOR(tree, n.words, 4), VECTOR(mask, n.masked, 1),
                        VECTOR(NULL, 0, 4) /* none listed */, MATRIX(queries, n.count, n.width),
                        VECTOR(NULL, 0, 8) /* no limits */, MATRIX(distances, n.count, n.k),
                        MATRIX(positions, n.count, n.k));
    fwrite(distances, 8, n.count * n.k, stdout);
    fwrite(positions, 8, n.count * n.k, stdout);
    return status != 0 && status != -2; /* -2 is numba's "returned None" */
}
