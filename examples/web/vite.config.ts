import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  // The server allows one exact origin, so another port would not work.
  server: { port: 5173, strictPort: true },
});
