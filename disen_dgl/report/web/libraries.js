// ipysigma ships its libraries as webpack chunks of CommonJS modules. This loads the three we use.
const { Sigma, Graph, forceAtlas2 } = (() => {
  const definitions = Object.assign({}, ...self.webpackChunkipysigma.map(([, modules]) => modules));
  const loaded = {};

  function require(path) {
    if (!(path in loaded)) {
      const module = (loaded[path] = { exports: {} });
      definitions[path].call(module.exports, module, module.exports, require);
    }
    return loaded[path].exports;
  }

  return {
    Sigma: require("./node_modules/sigma/index.js").Sigma,
    Graph: require("./node_modules/graphology/dist/graphology.umd.min.js"),
    forceAtlas2: require("./node_modules/graphology-layout-forceatlas2/index.js"),
  };
})();
