/* The kernel of each instruction. Its number and arguments are those of its class in Python. */
#include "image.h"

enum { CROP, RESIZE, FLIP };

typedef struct {
    image *im;
    program rest;
    bool mirrored; /* put off, since writing out can do it for nothing */
    const hfb_batch *batch;
    bool vectors;
} work;

static rect area_of(const int32_t *arguments) {
    return (rect){arguments[0], arguments[1], arguments[2], arguments[3]};
}

/* If the next instruction is a crop without padding, the caller does it, and computes less. */
bool take_crop(program *p, int height, int width, rect *area) {
    if (p->next == p->stop || p->next[0] != CROP || !is_inside(area_of(p->next + 1), height, width))
        return false;
    *area = area_of(p->next + 1), p->next += HFB_OP_LENGTH;
    return true;
}

static bool run_crop(work *w, const int32_t *arguments) {
    return crop(w->im, area_of(arguments), arguments[4], arguments[5]);
}

static bool run_resize(work *w, const int32_t *arguments) {
    int height = arguments[0], width = arguments[1];
    rect window = {0, 0, height, width};
    take_crop(&w->rest, height, width, &window);
    return resize(w->im, height, width, arguments[2], window, w->batch, w->vectors);
}

static bool run_flip(work *w, const int32_t *arguments) {
    image *im = w->im;
    if (arguments[0]) im->pixels = row_of(im, im->height - 1), im->stride = -im->stride;
    w->mirrored ^= arguments[1] != 0;
    return true;
}

/* A kernel returns false to decline. It must not write to pixels that the image does not own. */
static const struct {
    bool (*run)(work *w, const int32_t *arguments);
    bool takes_mirrored; /* whether its result is the same if mirroring is put off */
} KERNELS[] = {
    [CROP] = {run_crop, false},
    [RESIZE] = {run_resize, false},
    [FLIP] = {run_flip, true},
};

bool run_program(program p, image *im, bool *mirrored, const hfb_batch *batch, bool vectors) {
    work w = {im, p, false, batch, vectors};
    while (w.rest.next < w.rest.stop) {
        const int32_t *op = w.rest.next;
        w.rest.next += HFB_OP_LENGTH;
        size_t number = (uint32_t)op[0];
        if (number >= sizeof KERNELS / sizeof *KERNELS || !KERNELS[number].run) return false;
        if (w.mirrored && !KERNELS[number].takes_mirrored) {
            if (!orient(im, 2)) return false;
            w.mirrored = false;
        }
        if (!KERNELS[number].run(&w, op + 1)) return false;
    }
    *mirrored = w.mirrored;
    return true;
}
