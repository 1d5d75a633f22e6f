import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["build", "*.js"] },
  js.configs.recommended,
  typescript.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/switch-exhaustiveness-check": "error",
    },
  },
  {
    // The protocols take their time and their bytes from the caller, so Node can test them.
    files: ["src/online/**", "src/pipe/**"],
    rules: {
      "no-restricted-globals": [
        "error",
        ...["window", "document", "navigator", "WebSocket", "performance", "Date"],
        ...["setTimeout", "setInterval"],
      ],
    },
  },
  // node:test awaits its own tests.
  { files: ["test/**"], rules: { "@typescript-eslint/no-floating-promises": "off" } },
);
