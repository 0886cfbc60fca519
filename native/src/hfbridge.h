/* The kernels' whole interface. They keep no state, and any thread may call them.
 *
 * Each result is the one that Pillow gives, to the bit. Where that is in doubt, a kernel declines
 * the image, and the caller gives it to Pillow. Every field is 8 bytes wide, so that numpy and
 * Julia can lay the structs out without a compiler.
 */
#ifndef HFBRIDGE_H
#define HFBRIDGE_H

#include <stdint.h>

#define HFB_PUBLIC __attribute__((visibility("default")))

enum { HFB_INTERFACE = 2 }; /* changes with any of the definitions below */

enum hfb_status { HFB_TO_DO, HFB_DONE, HFB_DECLINED };

/* An instruction is twelve 64-bit integers: its number in instructions.c, and then its arguments.
 * An image with a number that is not known there is declined. A program may end early. */
enum { HFB_OP_LENGTH = 12, HFB_END = -1 };
enum hfb_padding { HFB_CONSTANT, HFB_EDGE, HFB_REFLECT, HFB_SYMMETRIC };
enum hfb_filter { HFB_NEAREST, HFB_LANCZOS, HFB_BILINEAR, HFB_BICUBIC, HFB_BOX }; /* Pillow's */

typedef struct {
    int64_t height, width, channels;
} hfb_shape;

/* One image on its way: file -> `base` -> the batch's operations -> `out`. */
typedef struct {
    int64_t status;
    const uint8_t *data; /* a PNG or JPEG file, or else the pixels of `base` */
    int64_t size;        /* the bytes at `data` that may be read */
    int64_t is_file;
    hfb_shape base; /* a file is converted and resized to this */
    hfb_shape out;
    int64_t keep_at; /* where `record` and the base pixels go in the store's file, or 0 */
    int64_t *slot;   /* gets `keep_at` once they are there */
    uint8_t record[32];
} hfb_job;

/* A byte becomes the float `(byte - offset) / divisor`. */
typedef struct {
    float offset, divisor;
} hfb_scale;

typedef struct {
    hfb_job *jobs;
    const int64_t *ops; /* `op_count` for each job */
    int64_t op_count;
    const uint8_t *data; /* the tables that instructions refer to */
    int64_t data_size;
    int64_t channels; /* that instructions work on; 0 for those of the result */
    int64_t base_filter;
    int64_t planar;          /* channels first */
    const hfb_scale *scales; /* for each channel; NULL to write the bytes */
    int64_t store;           /* a file descriptor */
    int64_t portable;        /* use no vector code */
    int64_t down_first; /* resize as Pillow 13 does: down first, if far more rows go than columns */
    int64_t draft;      /* decode a JPEG at the smallest scale that still covers `base` */
} hfb_batch;

HFB_PUBLIC int64_t hfb_interface(void);

/* Whether this processor runs the vector code. */
HFB_PUBLIC int64_t hfb_has_vectors(void);

/* The upright shape of each file, or zeros for one that would be declined. */
HFB_PUBLIC void hfb_shapes(const uint8_t *const *files, const int64_t *sizes, int64_t count,
                           hfb_shape *shapes);

/* Do the jobs from `start` to `stop`, each into its entry of `outs`, or only into the store if
 * `outs` is NULL. Returns how many of them are not done. */
HFB_PUBLIC int64_t hfb_run(const hfb_batch *batch, void *const *outs, int64_t start, int64_t stop);

/* The same on several threads at once. Each takes a `piece` of jobs at a time from `*next` on. */
HFB_PUBLIC void hfb_share(const hfb_batch *batch, void *const *outs, int64_t *next, int64_t stop,
                          int64_t piece);

#endif
