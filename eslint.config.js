import js from "@eslint/js";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { files: ["tests/clients/**", "tests/fixtures/mcp/*", "tests/web/*"], languageOptions: { globals: globals.node } },
  {
    languageOptions: { globals: { ...globals.browser, loggia: "readonly" } },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...markupSinks.map((property) => ({ property, message: "Build nodes, so that text stays text." })),
      ],
    },
  },
  {
    files: ["gateway/web/frame/*"],
    languageOptions: { sourceType: "script", globals: { ModelContext: "off" } },
  },
  { files: ["examples/**"], languageOptions: { globals: globals.node } },
];
