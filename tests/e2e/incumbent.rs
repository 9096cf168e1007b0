//! Installations, arguments and expressions that work in Argo CD Image Updater.
