// Jupyter strips <style> from the stored outputs of a notebook that this user has not run, such
// as a fresh tutorial. With the same sheet in the page, its fits look as they should.
export const styles = {
  id: "irtmagic:styles",
  description: "Styles the fits stored in untrusted notebooks.",
  autoStart: true,
  activate(app) {
    const href = `${app.serviceManager.serverSettings.baseUrl}irtmagic/fit.css`;
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
  },
};
