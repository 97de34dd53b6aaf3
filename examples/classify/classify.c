// Names what a photograph of 224 by 224 pixels shows: classify MODEL.pt2 PHOTO.ppm LABELS.txt
#include <stdio.h>
#include <tensorx/tensorx.h>

int main(int argc, char **argv) {
  static unsigned char rgb[224][224][3];
  FILE *image = argc == 4 ? fopen(argv[2], "rb") : NULL;
  FILE *labels = argc == 4 ? fopen(argv[3], "r") : NULL;
  int width = 0, height = 0;
  if (!image || !labels || fscanf(image, "P6 %9d %9d 255%*c", &width, &height) != 2 ||
      width != 224 || height != 224 || fread(rgb, sizeof rgb, 1, image) != 1) {
    fprintf(stderr, "usage: classify MODEL.pt2 PHOTO.ppm LABELS.txt, with 224 by 224 pixels\n");
    return 2;
  }

  const int64_t shape[] = {224, 224, 3};
  tx_program *model = NULL;
  tx_tensor *photo = NULL, *best[2] = {NULL, NULL};
  tx_scalar chance, index;
  size_t count;
  tx_status status = tx_program_load(argv[1], NULL, TX_CPU, &model);
  if (!status) status = tx_from_data(rgb, sizeof rgb, shape, 3, TX_UINT8, TX_CPU, &photo);
  if (!status) status = tx_program_run(model, &photo, 1, best, 2, &count);
  if (!status) status = tx_item(best[0], &chance);
  if (!status) status = tx_item(best[1], &index);

  char label[256];
  for (int64_t line = 0; !status && fgets(label, sizeof label, labels); line++) {
    if (line == index.integer) printf("%.4f %s", chance.real, label);
  }
  if (status) fprintf(stderr, "%s\n", tx_last_error());
  tx_release(photo), tx_release(best[0]), tx_release(best[1]);
  tx_program_release(model);
  return status != TX_OK;
}
