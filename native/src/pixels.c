/* Moving pixels without resampling them: cropping, padding, turning, and the batch's layout. */
#include <stdlib.h>
#include <string.h>

#include "image.h"

bool image_new(image *im, int height, int width, int channels) {
    if (height < 1 || width < 1 || height > MAX_SIDE || width > MAX_SIDE) return false;
    *im = (image){.height = height, .width = width, .channels = channels};
    size_t size = row_bytes(im) * (size_t)height;
    im->pixels = im->owned = malloc(size + SLACK);
    if (!im->pixels) return false;
    memset(im->pixels + size, 0, SLACK);
    im->stride = (ptrdiff_t)row_bytes(im);
    im->end = im->pixels + size + SLACK;
    return true;
}

void image_replace(image *im, image next) {
    free(im->owned);
    *im = next;
}

/* For a result of the same shape, made pixel by pixel: the image itself, if it may be written. */
bool image_for_result(const image *im, image *to) {
    *to = *im;
    return im->owned || image_new(to, im->height, im->width, im->channels);
}

bool is_inside(rect area, int height, int width) {
    return area.top >= 0 && area.left >= 0 && area.height > 0 && area.width > 0 &&
           area.height <= height - area.top && area.width <= width - area.left;
}

/* Where index `i` of a padded axis comes from, or -1 for the fill. */
int padded_index(int64_t i, int length, int padding) {
    if (i >= 0 && i < length) return (int)i;
    if (padding == HFB_CONSTANT) return -1;
    if (padding == HFB_EDGE || length == 1) return i < 0 ? 0 : length - 1;
    int repeats_edge = padding == HFB_SYMMETRIC, period = 2 * (length - 1 + repeats_edge);
    int at = (int)((i % period + period) % period);
    return at < length ? at : period - repeats_edge - at;
}

bool crop(image *im, rect area, int padding, int32_t fill) {
    if (is_inside(area, im->height, im->width)) {
        im->pixels = pixel_of(im, area.top, area.left);
        im->height = area.height, im->width = area.width;
        return true;
    }
    image to;
    if (!image_new(&to, area.height, area.width, im->channels)) return false;
    const uint8_t colour[4] = {(uint8_t)fill, (uint8_t)(fill >> 8), (uint8_t)(fill >> 16), 0};
    for (int y = 0; y < to.height; y++) {
        int from_y = padded_index((int64_t)area.top + y, im->height, padding);
        for (int x = 0; x < to.width; x++) {
            int64_t left = (int64_t)area.left + x;
            if (from_y >= 0 && left >= 0 && left < im->width) { /* the inside of a row, at once */
                int count = im->width - left < to.width - x ? im->width - (int)left : to.width - x;
                memcpy(pixel_of(&to, y, x), pixel_of(im, from_y, (int)left),
                       (size_t)count * (size_t)to.channels);
                x += count - 1;
                continue;
            }
            int from_x = padded_index(left, im->width, padding);
            const uint8_t *from = from_y < 0 || from_x < 0 ? colour : pixel_of(im, from_y, from_x);
            for (int c = 0; c < to.channels; c++) pixel_of(&to, y, x)[c] = from[c];
        }
    }
    image_replace(im, to);
    return true;
}

bool orient(image *im, int exif_orientation) {
    int n = exif_orientation;
    if (n == 1) return true;
    bool swapped = n > 4;
    bool mirrored = n == 2 || n == 3 || n == 7 || n == 8;
    bool upside_down = n == 3 || n == 4 || n == 6 || n == 7;
    image to;
    if (!image_new(&to, swapped ? im->width : im->height, swapped ? im->height : im->width,
                   im->channels))
        return false;
    const uint8_t *corner =
        pixel_of(im, upside_down ? im->height - 1 : 0, mirrored ? im->width - 1 : 0);
    ptrdiff_t down = upside_down ? -im->stride : im->stride;
    ptrdiff_t across = mirrored ? -im->channels : im->channels;
    ptrdiff_t step = swapped ? down : across, width = to.width;
    for (int y = 0; y < to.height; y++) {
        const uint8_t *from = corner + y * (swapped ? across : down);
        uint8_t *row = row_of(&to, y);
        if (to.channels == 3) /* with a constant size, a copy needs no call */
            for (ptrdiff_t x = 0; x < width; x++) memcpy(row + 3 * x, from + x * step, 3);
        else
            for (ptrdiff_t x = 0; x < width; x++)
                for (int c = 0; c < to.channels; c++) row[x * to.channels + c] = from[x * step + c];
    }
    image_replace(im, to);
    return true;
}

/* Among grey, RGB and RGBA, with Pillow's weights for grey. */
bool convert_channels(image *im, int channels) {
    if (im->channels == channels) return true;
    image to;
    if (!image_new(&to, im->height, im->width, channels)) return false;
    ptrdiff_t step = im->channels > 1;
    for (int y = 0; y < to.height; y++) {
        for (int x = 0; x < to.width; x++) {
            const uint8_t *from = pixel_of(im, y, x);
            uint8_t *pixel = pixel_of(&to, y, x), r = from[0], g = from[step], b = from[2 * step];
            if (channels == 1) {
                pixel[0] = (uint8_t)((r * 19595 + g * 38470 + b * 7471 + 0x8000) >> 16);
                continue;
            }
            pixel[0] = r, pixel[1] = g, pixel[2] = b;
            if (channels == 4) pixel[3] = 255;
        }
    }
    image_replace(im, to);
    return true;
}

static float scaled(uint8_t byte, hfb_scale scale) {
    return ((float)byte - scale.offset) / scale.divisor;
}

static void write_floats(const uint8_t *bytes, int count, hfb_scale scale, bool vectors,
                         float *out) {
    for (int x = vectors ? floats_avx2(bytes, count, scale, out) : 0; x < count; x++)
        out[x] = scaled(bytes[x], scale);
}

/* `count` pixels, which go to `at` in each plane of `out`. */
static void write_planes(const uint8_t *from, int count, const image *im, bool mirrored,
                         const hfb_scale *scales, bool vectors, void *out, size_t at) {
    size_t plane = (size_t)im->height * (size_t)im->width;
    uint8_t bytes[4][RUN], *to[4];
    for (size_t c = 0; c < 4; c++)
        to[c] = scales || c >= (size_t)im->channels ? bytes[c] : (uint8_t *)out + c * plane + at;
    int done = vectors && im->channels == 3 ? planes_avx2(from, count, mirrored, to) : 0;
    for (int c = 0; c < im->channels; c++) {
        for (int x = done; x < count; x++)
            to[c][x] = from[(mirrored ? count - 1 - x : x) * im->channels + c];
        if (scales)
            write_floats(to[c], count, scales[c], vectors, (float *)out + (size_t)c * plane + at);
    }
}

static void write_pixels(const uint8_t *restrict from, int count, int channels, bool mirrored,
                         const hfb_scale *scales, void *restrict out, size_t at) {
    uint8_t turned[4 * RUN];
    size_t size = (size_t)count * (size_t)channels;
    for (ptrdiff_t x = 0; mirrored && x < count; x++)
        for (int c = 0; c < channels; c++)
            turned[x * channels + c] = from[(count - 1 - x) * channels + c];
    from = mirrored ? turned : from, at *= (size_t)channels;
    if (!scales) {
        memcpy((uint8_t *)out + at, from, size);
        return;
    }
    /* Twelve values hold whole pixels of any kind, and let the compiler use vectors. */
    enum { CYCLE = 12 };
    float offsets[CYCLE], divisors[CYCLE], *to = (float *)out + at;
    for (int i = 0; i < CYCLE; i++)
        offsets[i] = scales[i % channels].offset, divisors[i] = scales[i % channels].divisor;
    size_t x = 0;
    for (; x + CYCLE <= size; x += CYCLE)
        for (size_t i = 0; i < CYCLE; i++)
            to[x + i] = scaled(from[x + i], (hfb_scale){offsets[i], divisors[i]});
    for (; x < size; x++) to[x] = scaled(from[x], scales[x % (size_t)channels]);
}

void write_out(const image *im, bool mirrored, const hfb_batch *batch, bool vectors, void *out) {
    for (int y = 0; y < im->height; y++) {
        for (int x = 0; x < im->width; x += RUN) {
            int count = im->width - x < RUN ? im->width - x : RUN;
            const uint8_t *from = pixel_of(im, y, mirrored ? im->width - x - count : x);
            size_t at = (size_t)y * (size_t)im->width + (size_t)x;
            if (batch->planar && im->channels > 1)
                write_planes(from, count, im, mirrored, batch->scales, vectors, out, at);
            else
                write_pixels(from, count, im->channels, mirrored, batch->scales, out, at);
        }
    }
}
