exports.beforeAll = ({ suite }) => {
  suite.tests.unshift({ description: "added by an extension", vars: { question: "Who added me? (down)" } });
  return { suite };
};
