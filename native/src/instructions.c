/* The kernel of each instruction. Its number and arguments are those of its class in Python. */
#include <string.h>

#include "image.h"

enum {
    CROP,
    RESIZE,
    FLIP,
    WARP,
    LOOK_UP,
    CONTRAST,
    SATURATE,
    SHARPEN,
    HUE,
    STRETCH,
    EQUALIZE,
    BLUR
};

typedef struct {
    image *im;
    program rest;
    bool mirrored; /* put off, since writing out can do it for nothing */
    tables waiting;
    const hfb_batch *batch;
    bool vectors;
} work;

/* What lies outside the range is no side of an image, and is declined as one. */
static int side(int64_t number) {
    return number < -MAX_SIDE || number > MAX_SIDE ? 2 * MAX_SIDE : (int)number;
}

static rect area_of(const int64_t *arguments) {
    return (rect){side(arguments[0]), side(arguments[1]), side(arguments[2]), side(arguments[3])};
}

static float float_of(int64_t bits) {
    uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

static const uint8_t *data_at(const work *w, int64_t at, int64_t size) {
    return at >= 0 && size > 0 && at <= w->batch->data_size - size ? w->batch->data + at : NULL;
}

/* If the next instruction is a crop without padding, the caller does it, and computes less. */
bool take_crop(program *p, int height, int width, rect *area) {
    if (p->next == p->stop || p->next[0] != CROP || !is_inside(area_of(p->next + 1), height, width))
        return false;
    *area = area_of(p->next + 1), p->next += HFB_OP_LENGTH;
    return true;
}

static bool run_crop(work *w, const int64_t *arguments) {
    rect area = area_of(arguments);
    return area.top <= MAX_SIDE && area.left <= MAX_SIDE &&
           crop(w->im, area, (int)(arguments[4] & 3), (int32_t)(arguments[5] & 0xFFFFFF));
}

static bool run_resize(work *w, const int64_t *arguments) {
    int height = side(arguments[0]), width = side(arguments[1]);
    rect window = {0, 0, height, width};
    take_crop(&w->rest, height, width, &window);
    return resize(w->im, height, width, side(arguments[2]), window, w->batch, w->vectors);
}

static bool run_flip(work *w, const int64_t *arguments) {
    image *im = w->im;
    if (arguments[0]) im->pixels = row_of(im, im->height - 1), im->stride = -im->stride;
    w->mirrored ^= arguments[1] != 0;
    return true;
}

static bool run_warp(work *w, const int64_t *arguments) {
    point steps[3];
    for (int i = 0; i < 3; i++)
        steps[i] = (point){(uint64_t)arguments[2 + i], (uint64_t)arguments[5 + i]};
    return warp(w->im, side(arguments[0]), side(arguments[1]), steps[0], steps[1], steps[2],
                side(arguments[8]), (int32_t)(arguments[9] & 0xFFFFFF), w->vectors);
}

static bool run_look_up(work *w, const int64_t *arguments) {
    const uint8_t *table = data_at(w, arguments[0], 256);
    for (int c = 0; table && c < 3; c++) tables_add(&w->waiting, c, table);
    return table;
}

static bool run_contrast(work *w, const int64_t *arguments) {
    add_contrast(&w->waiting, w->im, float_of(arguments[0]), w->vectors);
    return true;
}

static bool run_saturate(work *w, const int64_t *arguments) {
    return saturate(w->im, float_of(arguments[0]), w->vectors);
}

static bool run_sharpen(work *w, const int64_t *arguments) {
    return sharpen(w->im, float_of(arguments[0]), w->vectors);
}

static bool run_hue(work *w, const int64_t *arguments) {
    return shift_hue(w->im, (int)(arguments[0] & 255), w->vectors);
}

static bool run_stretch(work *w, const int64_t *arguments) {
    (void)arguments;
    add_stretch(&w->waiting, w->im);
    return true;
}

static bool run_equalize(work *w, const int64_t *arguments) {
    (void)arguments;
    add_equalize(&w->waiting, w->im);
    return true;
}

static bool run_blur(work *w, const int64_t *arguments) {
    bell bells[2];
    for (ptrdiff_t i = 0; i < 2; i++) {
        int count = side(arguments[2 * i + 1]);
        bells[i] = (bell){data_at(w, arguments[2 * i], 2 * (int64_t)count), count};
        if (!bells[i].weights || count % 2 == 0) return false;
    }
    return blur(w->im, bells[0], bells[1], w->vectors);
}

/* What may still be put off when a kernel runs, as its result is the same. */
enum { MIRRORING = 1, TABLES = 2 };

/* A kernel returns false to decline. It must not write to pixels that the image does not own. */
static const struct {
    bool (*run)(work *w, const int64_t *arguments);
    int may_wait;
} KERNELS[] = {
    [CROP] = {run_crop, 0},
    [RESIZE] = {run_resize, 0},
    [FLIP] = {run_flip, MIRRORING | TABLES},
    [WARP] = {run_warp, 0},
    [LOOK_UP] = {run_look_up, MIRRORING | TABLES},
    [CONTRAST] = {run_contrast, MIRRORING},
    [SATURATE] = {run_saturate, MIRRORING},
    [SHARPEN] = {run_sharpen, MIRRORING},
    [HUE] = {run_hue, MIRRORING},
    [STRETCH] = {run_stretch, MIRRORING | TABLES},
    [EQUALIZE] = {run_equalize, MIRRORING | TABLES},
    [BLUR] = {run_blur, 0},
};

bool run_program(program p, image *im, bool *mirrored, const hfb_batch *batch, bool vectors) {
    work w; /* not cleared, as its tables are large beside a small image */
    w.im = im, w.rest = p, w.batch = batch, w.vectors = vectors;
    w.mirrored = w.waiting.is_set = false;
    while (w.rest.next < w.rest.stop && w.rest.next[0] != HFB_END) {
        const int64_t *op = w.rest.next;
        w.rest.next += HFB_OP_LENGTH;
        uint64_t number = (uint64_t)op[0];
        if (number >= sizeof KERNELS / sizeof *KERNELS || !KERNELS[number].run) return false;
        if (number > FLIP && im->channels == 4) return false;
        if (!(KERNELS[number].may_wait & TABLES) && !tables_apply(&w.waiting, im)) return false;
        if (w.mirrored && !(KERNELS[number].may_wait & MIRRORING)) {
            if (!orient(im, 2)) return false;
            w.mirrored = false;
        }
        if (!KERNELS[number].run(&w, op + 1)) return false;
    }
    *mirrored = w.mirrored;
    return tables_apply(&w.waiting, im);
}
