#define TILE 4096
