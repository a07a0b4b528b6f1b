import {createRequire} from 'node:module';
import {URL} from 'node:url';

// tools/dev installs the linters under build/node.
const recommended = createRequire(new URL('../../../build/node/', import.meta.url))('@eslint/js').configs.recommended;

export default [
  recommended,
  {
    files: ['**/*.js'],
    // The files are joined into one script and share its scope. tsc sees them together, and checks their names.
    languageOptions: {sourceType: 'script'},
    rules: {'no-undef': 'off', 'no-unused-vars': ['error', {vars: 'local'}], 'eqeqeq': 'error', 'no-var': 'error'},
  },
];
