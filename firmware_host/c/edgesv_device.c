/* Enrolls and listens with the graphs of `edgesv export --device`. docs/standalone.md is its manual. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <onnxruntime_c_api.h>

enum { RATE = 16000, BLOCK = 3200, MOST_VOICES = 200 };
/* Silence after the input: a block of delay, the pause that ends an utterance, and the rest of that block. */
enum { CLOSING_BLOCKS = 6 };
enum { SAMPLES, STATE, VOICES, INPUTS };
enum { NEXT_STATE, SCORES, NEEDED, KEPT, ENDED, SUMS, OUTPUTS };
static const char *const INPUT_NAMES[] = {"samples", "state", "voices"};
static const char *const OUTPUT_NAMES[] = {"next_state", "scores", "needed", "kept", "ended", "sums"};
static const char *const HEADERS[] = {"RIFF", "RF64", "fLaC", "OggS", "FORM", ".snd", "ID3", "\x1a\x45\xdf\xa3"};
static const float NO_SCORE = -1000;
#define PCM "raw PCM: mono, 16-bit little-endian, at 16 kHz"
#define USAGE "usage: edgesv-device enroll FOLDER VOICE < PCM, or edgesv-device listen FOLDER VOICE... < PCM"

static const OrtApi *ort;
static OrtEnv *environment;
static OrtAllocator *allocator;

typedef struct {
    OrtSession *session;
    OrtValue *inputs[INPUTS], *outputs[OUTPUTS];
    int64_t blocks, closing;
} Stream;

static _Noreturn void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    exit(2);
}

static void check(OrtStatus *status) {
    if (status) fail("%s", ort->GetErrorMessage(status));
}

static float *floats(OrtValue *tensor) {
    void *data;
    check(ort->GetTensorMutableData(tensor, &data));
    return data;
}

/* One row if `rows` is 0. */
static OrtValue *zeros(int64_t rows, int64_t columns) {
    const int64_t shape[] = {rows, columns};
    OrtValue *tensor;
    const ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    check(ort->CreateTensorAsOrtValue(allocator, shape + !rows, 2 - !rows, type, &tensor));
    memset(floats(tensor), 0, (rows ? rows : 1) * columns * sizeof(float));
    return tensor;
}

static OrtSession *open_graph(const char *folder, const char *name, size_t inputs) {
    char path[4096];
    OrtSessionOptions *options;
    OrtSession *session;
    size_t found;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) fail("the folder's name is too long");
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1));
    check(ort->CreateSession(environment, path, options, &session));
    check(ort->SessionGetInputCount(session, &found));
    if (found != inputs) fail("%s is not the graph that `edgesv export --device` writes under that name", path);
    ort->ReleaseSessionOptions(options);
    return session;
}

/* Of an input's last axis. */
static int64_t width(OrtSession *session, size_t input) {
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor;
    int64_t shape[2];
    size_t axes = 0;
    check(ort->SessionGetInputTypeInfo(session, input, &type));
    check(ort->CastTypeInfoToTensorInfo(type, &tensor));
    if (tensor) check(ort->GetDimensionsCount(tensor, &axes));
    if (axes == 1 || axes == 2) check(ort->GetDimensions(tensor, shape, axes));
    if (axes < 1 || axes > 2 || shape[axes - 1] < 1) fail("a graph has other inputs than edgesv's");
    ort->ReleaseTypeInfo(type);
    return shape[axes - 1];
}

static Stream start(OrtSession *session, OrtValue *voices) {
    return (Stream){.session = session, .inputs = {zeros(0, BLOCK), zeros(0, width(session, STATE)), voices}};
}

/* Runs the next block of standard input, for the first `outputs`. Returns 0 after the last. */
static int advance(Stream *stream, size_t outputs) {
    unsigned char bytes[2 * BLOCK] = {0};
    const size_t count = stream->closing ? 0 : fread(bytes, 1, sizeof bytes, stdin);
    if (ferror(stdin)) fail("cannot read standard input: %s", strerror(errno));
    if (count % 2) fail("the input ends within a sample; it must be " PCM);
    for (size_t i = 0; !stream->blocks && i < sizeof HEADERS / sizeof *HEADERS; i++)
        if (!memcmp(bytes, HEADERS[i], strlen(HEADERS[i]))) fail("the input has a header; it must be " PCM);
    if (count < sizeof bytes && stream->closing++ > CLOSING_BLOCKS) return 0;
    float *samples = floats(stream->inputs[SAMPLES]);
    for (int i = 0; i < BLOCK; i++) samples[i] = (int16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8) / 32768.0f;
    for (size_t i = 0; i < outputs; i++) {
        ort->ReleaseValue(stream->outputs[i]);
        stream->outputs[i] = NULL;
    }
    const OrtValue *const *inputs = (const OrtValue *const *)stream->inputs;
    check(ort->Run(stream->session, NULL, INPUT_NAMES, inputs, INPUTS, OUTPUT_NAMES, outputs, stream->outputs));
    ort->ReleaseValue(stream->inputs[STATE]);
    stream->inputs[STATE] = stream->outputs[NEXT_STATE];
    stream->outputs[NEXT_STATE] = NULL;
    stream->blocks++;
    return 1;
}

/* A voice is biometric data, and an existing one is not ours to replace. */
static int create(const char *path) {
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0) fail("%s: %s", path, strerror(errno));
    return file;
}

static void enroll(const char *folder, OrtSession *listening, const char *path) {
    /* Tried before anyone speaks. */
    close(create(path));
    unlink(path);
    OrtSession *enrolling = open_graph(folder, "enroll.onnx", 1);
    const int64_t size = width(enrolling, 0), length = width(listening, VOICES);
    OrtValue *total = zeros(0, size), *voice = zeros(0, length);
    Stream stream = start(listening, zeros(1, length));
    while (advance(&stream, OUTPUTS)) {
        float *sums = floats(total);
        const float *block = floats(stream.outputs[SUMS]);
        OrtTensorTypeAndShapeInfo *shape;
        size_t count;
        check(ort->GetTensorTypeAndShape(stream.outputs[SUMS], &shape));
        check(ort->GetTensorShapeElementCount(shape, &count));
        ort->ReleaseTensorTypeAndShapeInfo(shape);
        if (count != (size_t)size) fail("the two graphs in %s are of different models", folder);
        for (int64_t i = 0; i < size; i++) sums[i] += block[i];
    }
    const char *const input = "sums", *const output = "voice";
    check(ort->Run(enrolling, NULL, &input, (const OrtValue *const *)&total, 1, &output, 1, &voice));
    if (!floats(voice)[length - 1]) fail("too little speech; record about 20 s of natural talking, as " PCM);
    const int file = create(path);
    if (write(file, floats(voice), length * sizeof(float)) != length * (ssize_t)sizeof(float) || fsync(file)) {
        unlink(path);
        fail("%s: it could not be written whole", path);
    }
    close(file);
}

static OrtValue *read_voices(char **paths, int64_t length, int *count) {
    float *rows = malloc((MOST_VOICES + 1) * length * sizeof(float));
    if (!rows) fail("out of memory");
    for (*count = 0; *paths; paths++) {
        FILE *file = fopen(*paths, "rb");
        if (!file) fail("%s: %s", *paths, strerror(errno));
        float *own = rows + *count * length;
        const size_t row_bytes = length * sizeof(float);
        const size_t bytes = fread(own, 1, (MOST_VOICES + 1 - *count) * row_bytes, file);
        fclose(file);
        if ((*count += bytes / row_bytes) > MOST_VOICES) fail("%s: there are more than %d voices", *paths, MOST_VOICES);
        if (!bytes || bytes % row_bytes) fail("%s is not a file of voices for this model", *paths);
        for (size_t i = 0; i < bytes / sizeof(float); i++)
            if (!isfinite(own[i])) fail("%s is damaged: it holds a value that is not a number", *paths);
    }
    OrtValue *voices = zeros(*count, length);
    memcpy(floats(voices), rows, *count * length * sizeof(float));
    free(rows);
    return voices;
}

static void report(const Stream *stream, const char *kind, int voice, int count) {
    printf("{\"kind\": \"%s\", \"time\": %.1f, ", kind, (double)stream->blocks * BLOCK / RATE);
    if (voice >= 0) printf("\"voice\": %d, ", voice);
    const float *scores = floats(stream->outputs[SCORES]);
    for (int i = 0; i < count; i++) printf("%s%.3f", i ? ", " : "\"scores\": [", scores[i]);
    if (puts("]}") < 0 || fflush(stdout)) fail("cannot write standard output: %s", strerror(errno));
}

static void listen_for(OrtSession *listening, char **paths) {
    int count, speaker = -1;
    Stream stream = start(listening, read_voices(paths, width(listening, VOICES), &count));
    while (advance(&stream, SUMS)) {
        const float *scores = floats(stream.outputs[SCORES]), *needed = floats(stream.outputs[NEEDED]);
        int passing = -1, unscored = -1, scored = 0;
        for (int i = 0; i < count; i++) {
            if (scores[i] > NO_SCORE) scored++;
            else unscored = i;
            if (scores[i] >= needed[i]) passing = i;
        }
        const int ended = *floats(stream.outputs[ENDED]) > 0;
        if (!scored && !ended) continue;
        if (unscored >= 0) fail("voice %d is empty or of another model; enroll it again", unscored);
        report(&stream, "score", -1, count);
        const int is_kept = speaker >= 0 && scores[speaker] >= floats(stream.outputs[KEPT])[speaker];
        if (speaker >= 0 && (!is_kept || (passing >= 0 && passing != speaker))) {
            report(&stream, "lost", speaker, count);
            speaker = -1;
        }
        if (speaker < 0 && passing >= 0) report(&stream, "accept", speaker = passing, count);
        if (ended) {
            report(&stream, "speech_end", -1, count);
            speaker = -1;
        }
    }
}

int main(int count, char **arguments) {
    const int enrolls = count == 4 && !strcmp(arguments[1], "enroll");
    if (count == 2 && !strcmp(arguments[1], "--help")) return puts(USAGE) < 0;
    if (!enrolls && (count < 4 || strcmp(arguments[1], "listen"))) fail(USAGE);
    /* onnxruntime would otherwise store a device id and usage events, for upload. */
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    if (!(ort = OrtGetApiBase()->GetApi(ORT_API_VERSION))) fail("onnxruntime is older than the one it was built with");
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "edgesv", &environment));
    check(ort->DisableTelemetryEvents(environment));
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    OrtSession *listening = open_graph(arguments[2], "listen.onnx", INPUTS);
    if (enrolls) enroll(arguments[2], listening, arguments[3]);
    else listen_for(listening, arguments + 3);
    return 0;
}
