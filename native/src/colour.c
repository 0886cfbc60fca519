/* Changes of colour, with Pillow's arithmetic. Most are a table, and tables in a row become one. */
#include <string.h>

#include "image.h"

static void tables_begin(tables *t) {
    for (int c = 0; !t->is_set && c < 3; c++)
        for (int level = 0; level < 256; level++) t->of[c][level] = (uint8_t)level;
    t->is_set = true;
}

void tables_add(tables *t, int channel, const uint8_t next[256]) {
    tables_begin(t);
    for (int level = 0; level < 256; level++) t->of[channel][level] = next[t->of[channel][level]];
}

bool tables_apply(tables *t, image *im) {
    image to;
    if (!t->is_set) return true;
    if (!image_for_result(im, &to)) return false;
    const ptrdiff_t size = (ptrdiff_t)row_bytes(im);
    const uint8_t *red = t->of[0], *green = t->of[1], *blue = t->of[2];
    for (int y = 0; y < to.height; y++) {
        const uint8_t *from = row_of(im, y);
        uint8_t *row = row_of(&to, y);
        if (to.channels == 1)
            for (ptrdiff_t x = 0; x < size; x++) row[x] = red[from[x]];
        else
            for (ptrdiff_t x = 0; x < size; x += 3) {
                uint8_t r = red[from[x]], g = green[from[x + 1]], b = blue[from[x + 2]];
                row[x] = r, row[x + 1] = g, row[x + 2] = b;
            }
    }
    *im = to, t->is_set = false;
    return true;
}

static int run_length(const image *im, int x) { return im->width - x < RUN ? im->width - x : RUN; }

/* The image must have no tables waiting. */
void add_contrast(tables *t, const image *im, float factor, bool vectors) {
    const loops *loop = loops_for(vectors);
    uint64_t sum = 0;
    planes p;
    for (int y = 0; y < im->height; y++) {
        for (int x = 0; im->channels == 1 && x < im->width; x++) sum += row_of(im, y)[x];
        for (int x = 0; im->channels == 3 && x < im->width; x += RUN) {
            loop->split(pixel_of(im, y, x), run_length(im, x), p);
            sum += loop->sum_of_greys(p, run_length(im, x));
        }
    }
    int mean = (int)((double)sum / ((double)im->height * im->width) + 0.5);
    uint8_t table[256];
    for (int level = 0; level < 256; level++) table[level] = blended(mean, level, factor);
    for (int c = 0; c < 3; c++) tables_add(t, c, table);
}

typedef uint64_t histogram[256];

/* As it will be once the waiting tables are applied. */
static void count_levels(tables *t, const image *im, histogram counts[3]) {
    histogram stored[2][3] = {0}; /* neighbours are often equal, and would wait for each other */
    for (int y = 0; y < im->height; y++) {
        const uint8_t *at = row_of(im, y), *end = at + row_bytes(im);
        for (; im->channels == 3 && end - at >= 6; at += 6) {
            stored[0][0][at[0]]++, stored[0][1][at[1]]++, stored[0][2][at[2]]++;
            stored[1][0][at[3]]++, stored[1][1][at[4]]++, stored[1][2][at[5]]++;
        }
        for (; at < end; at += im->channels)
            for (int c = 0; c < im->channels; c++) stored[0][c][at[c]]++;
    }
    tables_begin(t);
    memset(counts, 0, 3 * sizeof(histogram));
    for (int c = 0; c < im->channels; c++)
        for (int level = 0; level < 256; level++)
            counts[c][t->of[c][level]] += stored[0][c][level] + stored[1][c][level];
}

static int lightest(const histogram counts) {
    int level = 255;
    while (level && !counts[level]) level--;
    return level;
}

void add_stretch(tables *t, const image *im) {
    histogram counts[3];
    count_levels(t, im, counts);
    for (int c = 0; c < im->channels; c++) {
        int low = 0, high = lightest(counts[c]);
        while (low < high && !counts[c][low]) low++;
        if (high == low) continue;
        double scale = 255.0 / (high - low), offset = -low * scale;
        uint8_t table[256];
        for (int level = 0; level < 256; level++) {
            int value = (int)(level * scale + offset);
            table[level] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
        }
        tables_add(t, c, table);
    }
}

void add_equalize(tables *t, const image *im) {
    histogram counts[3];
    count_levels(t, im, counts);
    for (int c = 0; c < im->channels; c++) {
        uint64_t all = (uint64_t)im->height * (uint64_t)im->width;
        uint64_t step = (all - counts[c][lightest(counts[c])]) / 255, darker = step / 2;
        if (!step) continue;
        uint8_t table[256];
        for (int level = 0; level < 256; darker += counts[c][level++])
            table[level] = (uint8_t)(darker / step > 255 ? 255 : darker / step);
        tables_add(t, c, table);
    }
}

/* Either the saturation or, if `shift` is not negative, the hue. Grey has neither. */
static bool recolour(image *im, float factor, int shift, const loops *loop) {
    image to;
    planes p;
    if (im->channels == 1) return true;
    if (!image_for_result(im, &to)) return false;
    for (int y = 0; y < to.height; y++) {
        for (int x = 0; x < to.width; x += RUN) {
            int count = run_length(im, x);
            loop->split(pixel_of(im, y, x), count, p);
            if (shift < 0)
                loop->saturate(p, count, factor);
            else
                loop->shift_hue(p, count, shift);
            loop->join(p, count, pixel_of(&to, y, x));
        }
    }
    *im = to;
    return true;
}

bool saturate(image *im, float factor, bool vectors) {
    return recolour(im, factor, -1, loops_for(vectors));
}

bool shift_hue(image *im, int shift, bool vectors) {
    return recolour(im, 1, shift, loops_for(vectors));
}
