/* JPEG through libjpeg-turbo, with the settings that Pillow uses. */
#define _GNU_SOURCE /* NOLINT: for memmem */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "image.h"

static bool starts_with(const uint8_t *data, size_t size, const char *text, size_t length) {
    return size >= length && memcmp(data, text, length) == 0;
}

static size_t number(const uint8_t *at, int bytes, bool big_endian) {
    size_t value = 0;
    for (int i = 0; i < bytes; i++) value = value << 8 | at[big_endian ? i : bytes - 1 - i];
    return value;
}

/* The orientation in an EXIF block: 0 if it has none, and -1 if it is at all unusual. */
static int exif_orientation(const uint8_t *tiff, size_t size) {
    bool big = starts_with(tiff, size, "MM\0*", 4);
    if (size < 10 || !(big || starts_with(tiff, size, "II*\0", 4))) return -1;
    size_t at = number(tiff + 4, 4, big);
    if (at > size - 2) return -1;
    size_t count = number(tiff + at, 2, big);
    if (at + 2 + count * 12 > size) return -1;
    int found = 0;
    for (const uint8_t *entry = tiff + at + 2; count--; entry += 12) {
        static const size_t WIDTHS[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4};
        size_t type = number(entry + 2, 2, big), items = number(entry + 4, 4, big);
        size_t bytes = type < sizeof WIDTHS / sizeof *WIDTHS ? WIDTHS[type] * items : size;
        if (bytes > 4 && number(entry + 8, 4, big) + bytes > size)
            return -1; /* Pillow stops here */
        if (number(entry, 2, big) != 0x112) continue;
        size_t value = number(entry + 8, 2, big);
        if (type != 3 || items != 1) return -1;
        found = value >= 1 && value <= 8 ? (int)value : 1;
    }
    return found;
}

static bool xmp_is_upright(const uint8_t *text, size_t size) {
    const uint8_t *tag = memmem(text, size, "tiff:Orientation", 16);
    size_t left = tag ? size - (size_t)(tag - text) - 16 : 0;
    return !tag || starts_with(tag + 16, left, "=\"1", 3) || starts_with(tag + 16, left, ">1", 2);
}

/* Other samplings have been enlarged differently by different versions of the library. */
static bool read_frame(const uint8_t *frame, size_t size, header *found) {
    if (found->channels || size < 9 || frame[0] != 8 || size != 6 + 3 * (size_t)frame[5])
        return false;
    found->height = (int)number(frame + 1, 2, true), found->width = (int)number(frame + 3, 2, true);
    found->channels = frame[5];
    if (frame[5] == 1) return frame[7] == 0x11 || frame[7] == 0x22;
    return frame[5] == 3 && frame[6] != 'R' && frame[10] == 0x11 && frame[13] == 0x11 &&
           (frame[7] == 0x11 || frame[7] == 0x21 || frame[7] == 0x22);
}

bool jpeg_header(const uint8_t *data, size_t size, header *found) {
    if (size < 4 || !starts_with(data, size, "\xff\xd8", 2) ||
        memcmp(data + size - 2, "\xff\xd9", 2) != 0)
        return false;
    *found = (header){.orientation = 1};
    bool has_exif = false;
    for (size_t at = 2; at + 4 <= size && data[at] == 0xFF;) {
        uint8_t marker = data[at + 1];
        size_t length = number(data + at + 2, 2, true);
        if (marker == 0xDA) return found->height > 0 && found->width > 0;
        if (length < 2 || at + 2 + length > size) return false;
        const uint8_t *body = data + at + 4;
        at += length + 2, length -= 2;
        if (marker >= 0xC0 && marker <= 0xC2) {
            if (!read_frame(body, length, found)) return false;
        } else if (marker == 0xE1 && starts_with(body, length, "Exif\0", 6)) {
            int orientation = exif_orientation(body + 6, length - 6);
            if (orientation < 0 || has_exif) return false;
            found->orientation = orientation ? orientation : 1, has_exif = true;
        } else if (marker == 0xE1) {
            if (!xmp_is_upright(body, length)) return false;
        } else if (marker == 0xEE) { /* Adobe's, which may name other colours than YCbCr */
            if (length < 12 || body[11] != 1) return false;
        } else if (marker == 0xFF ||
                   (marker < 0xE0 && marker != 0xC4 && marker != 0xDB && marker != 0xDD)) {
            return false;
        }
    }
    return false;
}

typedef struct {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    int reduction;
} decoder;

static void give_up(j_common_ptr info) { longjmp(((decoder *)info)->escape, 1); }

static void give_up_on_warning(j_common_ptr info, int level) {
    if (level < 0) give_up(info);
}

/* The library smooths a progressive file that lacks scans, differently in a crop and by version. */
static bool lacks_scans(const struct jpeg_decompress_struct *info) {
    for (int c = 0; info->progressive_mode && c < info->num_components; c++)
        for (int k = 0; k < DCTSIZE2; k++)
            if (info->coef_bits[c][k]) return true;
    return false;
}

static bool read_area(decoder *d, const uint8_t *data, size_t size, header h, rect area,
                      image *im) {
    struct jpeg_decompress_struct *info = &d->info;
    jpeg_create_decompress(info);
    jpeg_mem_src(info, data, size);
    jpeg_read_header(info, TRUE);
    info->scale_num = 1, info->scale_denom = (unsigned)d->reduction;
    jpeg_calc_output_dimensions(info);
    if (info->output_height != (JDIMENSION)h.height || info->output_width != (JDIMENSION)h.width)
        return false;
    jpeg_start_decompress(info);
    if (info->output_components != h.channels || lacks_scans(info)) return false;
    /* Colour is smoothed between neighbours, so the edge of the area must not be the decoder's. */
    int right = area.left + area.width + 8 < h.width ? area.left + area.width + 8 : h.width;
    JDIMENSION left = area.left > 8 ? (JDIMENSION)area.left - 8 : 0,
               width = (JDIMENSION)right - left;
    if (width < info->output_width) jpeg_crop_scanline(info, &left, &width);
    if (!image_new(im, area.height, (int)width, h.channels)) return false;
    if (area.top && jpeg_skip_scanlines(info, (JDIMENSION)area.top) != (JDIMENSION)area.top)
        return false;
    for (int y = 0; y < area.height;) {
        JSAMPROW rows[4];
        int wanted = area.height - y < 4 ? area.height - y : 4;
        for (int r = 0; r < wanted; r++) rows[r] = row_of(im, y + r);
        JDIMENSION read = jpeg_read_scanlines(info, rows, (JDIMENSION)wanted);
        if (!read) return false;
        y += (int)read;
    }
    if (area.height == h.height) jpeg_finish_decompress(info);
    return crop(im, (rect){0, area.left - (int)left, area.height, area.width}, HFB_CONSTANT, 0);
}

/* Apart from its caller, so that no variable of the function with `setjmp` changes after it. */
static bool guarded(decoder *d, const uint8_t *data, size_t size, header h, rect area, image *im) {
    if (setjmp(d->escape)) return false;
    return read_area(d, data, size, h, area, im);
}

bool jpeg_decode(const uint8_t *data, size_t size, header h, int reduction, rect area, image *im) {
    decoder d = {.reduction = reduction};
    d.info.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = give_up, d.errors.emit_message = give_up_on_warning;
    bool done = guarded(&d, data, size, h, area, im);
    jpeg_destroy_decompress(&d.info);
    return done;
}
