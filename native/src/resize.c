/* Antialiased resizing with Pillow's arithmetic: across and down, in fixed point, rounding to bytes
 * after each pass. The weights are computed in doubles, in the order that gives its bits. */
#include <math.h>
#include <stdlib.h>

#include "image.h"

static const double REACH[] = {
    [HFB_LANCZOS] = 3, [HFB_BILINEAR] = 1, [HFB_BICUBIC] = 2, [HFB_BOX] = 0.5};

static double sinc(double x) { return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI); }

static double response(int filter, double x) {
    if (filter == HFB_BOX) return x > -0.5 && x <= 0.5;
    if (filter == HFB_LANCZOS) return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
    x = fabs(x);
    if (filter == HFB_BILINEAR) return x < 1 ? 1 - x : 0;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static void set_weight(taps *t, size_t at, double weight) {
    int32_t fixed = (int32_t)(weight * (1 << WEIGHT_BITS) + (weight < 0 ? -0.5 : 0.5));
    t->weights[at] = fixed;
    t->high[at] = (int16_t)(fixed >> LOW_BITS);
    t->low[at] = (int16_t)(fixed & ((1 << LOW_BITS) - 1));
}

/* For `length` pixels from `start` on, of an axis that goes from `before` to `after` pixels.
 * Freeing `t->first` frees them all. */
static bool make_taps(taps *t, int before, int after, int filter, int start, int length) {
    bool picks = filter == HFB_NEAREST || before == after;
    double scale = (double)before / after, spread = scale < 1 ? 1 : scale;
    double reach = picks ? 0 : REACH[filter] * spread, narrowing = 1 / spread;
    t->length = length, t->pitch = ((int)ceil(reach) * 2 + 4) & ~3;
    size_t pitch = (size_t)t->pitch, all = (size_t)length * pitch;
    t->first = calloc(2 * (size_t)length + 2 * all + 2 * pitch, sizeof(int32_t));
    if (!t->first) return false;
    t->count = t->first + length, t->weights = t->count + length;
    t->high = (int16_t *)(t->weights + all), t->low = t->high + all;
    double *exact = (double *)(t->weights + 2 * all), nearest = scale / 2;
    for (int i = 0; picks && i < start; i++) nearest += scale; /* summed, as Pillow's is */
    for (int i = 0; i < length; i++, nearest += scale) {
        double centre = (start + i + 0.5) * scale, total = 0;
        int first = picks ? (int)nearest : (int)(centre - reach + 0.5);
        int stop = picks ? first + 1 : (int)(centre + reach + 0.5);
        first = first < 0 ? 0 : first < before ? first : before - 1;
        t->first[i] = first, t->count[i] = (stop < before ? stop : before) - first;
        for (int k = 0; k < t->count[i]; k++)
            total += exact[k] =
                picks ? 1 : response(filter, (k + first - centre + 0.5) * narrowing);
        for (int k = 0; k < t->count[i]; k++)
            set_weight(t, (size_t)i * pitch + (size_t)k, total == 0 ? exact[k] : exact[k] / total);
    }
    return true;
}

static uint8_t weighted_sum(const uint8_t *first, ptrdiff_t step, const taps *t, int i) {
    const int32_t *weights = t->weights + (ptrdiff_t)i * t->pitch;
    int32_t sum = 1 << (WEIGHT_BITS - 1);
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): `make_taps` keeps these in the image
    for (int k = 0; k < t->count[i]; k++) sum += first[k * step] * weights[k];
    sum >>= WEIGHT_BITS;
    return (uint8_t)(sum < 0 ? 0 : sum > 255 ? 255 : sum);
}

static bool across(image *im, const taps *t, bool vectors) {
    image to;
    if (!image_new(&to, im->height, t->length, im->channels)) return false;
    ptrdiff_t channels = im->channels;
    for (int y = vectors && channels == 3 ? across_avx2(im, &to, t) : 0; y < to.height; y++) {
        const uint8_t *from = row_of(im, y);
        uint8_t *row = row_of(&to, y);
        for (int x = 0; x < to.width; x++)
            for (int c = 0; c < channels; c++)
                *row++ = weighted_sum(from + t->first[x] * channels + c, channels, t, x);
    }
    image_replace(im, to);
    return true;
}

static bool down(image *im, const taps *t, bool vectors) {
    image to;
    if (!image_new(&to, t->length, im->width, im->channels)) return false;
    for (int y = 0; y < to.height; y++) {
        const uint8_t *from = row_of(im, t->first[y]);
        uint8_t *row = row_of(&to, y);
        for (size_t x = vectors ? down_avx2(im, row, t, y) : 0; x < row_bytes(&to); x++)
            row[x] = weighted_sum(from + x, im->stride, t, y);
    }
    image_replace(im, to);
    return true;
}

/* Count from the first source pixel that is used. Returns how many are. */
static int trim(taps *t, int *start) {
    *start = t->first[0];
    for (int i = 0; i < t->length; i++) t->first[i] -= *start;
    return t->first[t->length - 1] + t->count[t->length - 1];
}

bool resize(image *im, int height, int width, int filter, rect window, const hfb_batch *batch,
            bool vectors) {
    if (height == im->height && width == im->width) return crop(im, window, HFB_CONSTANT, 0);
    /* Pillow multiplies by alpha first, and its releases disagree on a very thin image. */
    if (im->channels == 4 || im->height > 100 * im->width || filter < 0 || filter > HFB_BOX)
        return false;
    if (height > MAX_SIDE || width > MAX_SIDE || !is_inside(window, height, width)) return false;
    taps x = {0}, y = {0};
    bool done = make_taps(&x, im->width, width, filter, window.left, window.width) &&
                make_taps(&y, im->height, height, filter, window.top, window.height);
    if (done) {
        int lost_rows = im->height - height, lost_columns = im->width - width;
        rect used = {0};
        used.height = trim(&y, &used.top), used.width = trim(&x, &used.left);
        done = crop(im, used, HFB_CONSTANT, 0);
        if (batch->down_first && lost_rows > 0 && lost_rows > 2 * lost_columns)
            done = done && down(im, &y, vectors) && across(im, &x, vectors);
        else
            done = done && across(im, &x, vectors) && down(im, &y, vectors);
    }
    free(x.first), free(y.first);
    return done;
}
